"""The exceptions and the warning that Ringwise raises, and helpers for their messages."""

import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Literal

#: The codes of errors and warnings, which `--json` prints. A message may be reworded in a later
#: release, but its code stays the same.
Code = Literal[
    "input",
    "model",
    "warning",
    "doubtful-outcomes",
    "changed-columns",
    "repeated-rows",
    "recurring-entities",
]


class _Coded(Exception):
    """An exception with a `code`. Each subclass has a default, which an instance can override."""

    code: Code

    def __init__(self, *args: object, code: Code | None = None) -> None:
        super().__init__(*args)
        self.code = code or self.code


class InputError(_Coded, ValueError):
    """Raised if a table, a label or a parameter cannot be used. The model is left unchanged.

    It is a subclass of `ValueError`.

    Attributes
    ----------
    code : str
        Identifies the kind of error, whatever the wording of the message. It is "input", unless
        `strict=True` has turned a warning into this error. It is then the warning's code.
    """

    code: Code = "input"


class ModelError(InputError):
    """Raised if a model folder is missing, damaged, too new or not trusted.

    It is a subclass of `InputError`.

    Attributes
    ----------
    code : str
        Always "model".
    """

    code: Code = "model"


class RingwiseWarning(_Coded, UserWarning):
    """Warns that a call succeeded, but that its input or its result looks wrong.

    It is a subclass of `UserWarning`.

    Attributes
    ----------
    code : str
        Identifies the kind of warning, whatever the wording of the message: "doubtful-outcomes",
        "changed-columns", "repeated-rows", "recurring-entities", or "warning" for any other.
    """

    code: Code = "warning"


#: The function with which `option` formats its text. The command line replaces it with one that
#: translates Python arguments into flags.
SPELLING: ContextVar[Callable[..., str]] = ContextVar("spelling", default=str.format)


def option(in_python: str, *values: object) -> str:
    """Format the name of an argument or a call, for use in a message.

    `in_python` is a format string for `values`. On the command line, the result is the matching
    flag or command instead, such as `ringwise forget MODEL march`.

    >>> option("model.forget({!r})", "march")
    "model.forget('march')"
    """
    return SPELLING.get()(in_python, *values)


def warn(message: str, code: Code = "warning") -> None:
    """Issue a `RingwiseWarning`."""
    warnings.warn(RingwiseWarning(message, code=code), stacklevel=3)


def near_match(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known word nearest to `word`, or an empty string."""
    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""


def require(condition: object, what: str) -> None:
    """Raise `ModelError` with the fault `what`, unless `condition` holds.

    Stored arrays are validated with this on loading, because the compiled kernels do not check
    array bounds.
    """
    if not condition:
        raise ModelError(f"The model is damaged: {what}.")
