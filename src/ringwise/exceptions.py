"""The errors and the warning that Ringwise raises on purpose."""

import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Literal

#: What a scheduler may act on. Messages may be reworded, but these stay.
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
    """Has a stable `code`, which is the class's unless one is given."""

    code: Code

    def __init__(self, *args: object, code: Code | None = None) -> None:
        super().__init__(*args)
        self.code = code or self.code


class InputError(_Coded, ValueError):
    """A table, a label or a setting cannot be used. Nothing was changed."""

    code: Code = "input"


class ModelError(InputError):
    """A model folder is missing, damaged, too new, or not trusted."""

    code: Code = "model"


class RingwiseWarning(_Coded, UserWarning):
    """The work was done, but the result may not be what was intended."""

    code: Code = "warning"


#: How `option` spells. The command line sets this to a function that gives its own flags.
SPELLING: ContextVar[Callable[..., str]] = ContextVar("spelling", default=str.format)


def option(in_python: str, *values: object) -> str:
    """Name an argument or a call in a message, in the words of whoever is calling.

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
    """Refuse a stored part unless `condition` holds. Kernels do not check their indices."""
    if not condition:
        raise ModelError(f"The model is damaged: {what}.")
