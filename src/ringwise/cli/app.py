"""The `ringwise` program: its commands, and how failures become exit codes."""

import atexit
import gc
import glob
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from ringwise import __version__
from ringwise._files import is_system_file
from ringwise.cli.printing import AS_JSON, compile_notice, logged_as_notes, show_warning, tell
from ringwise.cli.spelling import spelled_as_flags
from ringwise.exceptions import InputError, RingwiseWarning

#: The commands and their summaries. Command NAME is the function NAME in `cli/NAME.py`, which is
#: imported only when that command is run.
COMMANDS = {
    "learn": "Learn files as batches, starting a model or adding to one.",
    "predict": "Write a prediction for each row of a file.",
    "check": "Compare a file with recent batches, and estimate its scores.",
    "score": "Score a model on labelled rows.",
    "show": "Describe a model: its settings, columns and batches.",
    "label": "Fill in or correct the labels of rows, found by their ids.",
    "forget": "Remove batches, or the rows of some ids, from a model.",
    "merge": "Combine models as if one had learned all their batches.",
    "rebuild": "Train a model again from its stored batches.",
    "export": "Write a copy of a model that can only predict.",
    "report": "Write an HTML report on a model.",
    "backtest": "Replay batches, predicting each before learning it.",
    "compare": "Cross-validate methods on small tables.",
    "reproduce": "Run the experiments of the two papers.",
    "compile": "Compile all kernels now, for an image or a shared install.",
    "demo": "Run a worked example that needs no download.",
}
#: Stands for a lone "-" while parsing, because cyclopts would take that for an unknown option.
_DASH = "\0-"


def build_app(chosen: str | None = None) -> App:
    """Assemble the program without importing any command.

    The help of the `chosen` command is its whole docstring. The others get only their summary.
    """
    app = App(
        name="ringwise",
        help="Predict classes or numbers from tables that arrive in batches.",
        version=__version__,
        help_format="markdown",
        default_parameter=Parameter(negative_bool=(), negative_iterable=(), negative_none=()),
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        text = None if name == chosen else summary
        app.command(f"ringwise.cli.{name}:{name}", name=name, help=text, sort_key=position)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Return 0 on success, 2 for a usage or input error, and 1 otherwise.

    Set the environment variable RINGWISE_TRACEBACK to see where an error came from.
    """
    if arguments is None:
        arguments = sys.argv[1:]
        _collect_less()
    before = AS_JSON.set("--json" in arguments)  # not parsed, since parsing may be what fails
    try:
        _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again on exit, which would print an error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Exception, KeyboardInterrupt) as error:
        if _is_interruption(error):
            tell("note", "interrupted", "Interrupted.")
            return 130
        if os.environ.get("RINGWISE_TRACEBACK"):
            raise
        tell("error", code := _code(error), _describe(error))
        return 1 if code == "failure" else 2
    finally:
        AS_JSON.reset(before)
    return 0


def _collect_less() -> None:
    """Collect garbage less often. Scanning imported modules takes a fifth of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _run(arguments: Sequence[str]) -> None:
    tokens = [_DASH if token == "-" else token for token in arguments]
    app = build_app(tokens[0] if tokens else None)
    command, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    if not command.__module__.startswith("ringwise."):  # help or version: keep Numba unloaded
        command(*bound.args, **bound.kwargs)
        return
    bound.arguments = {name: _with_dashes(value) for name, value in bound.arguments.items()}
    if files := bound.arguments.get("files"):
        bound.arguments["files"] = type(files)(_expand_patterns(files))
    model = bound.arguments.get("model")
    with warnings.catch_warnings(), compile_notice(), logged_as_notes(), spelled_as_flags(model):
        warnings.simplefilter("default", RingwiseWarning)
        warnings.showwarning = show_warning
        command(*bound.args, **bound.kwargs)


def _with_dashes(value: Any) -> Any:
    if isinstance(value, str | Path) and str(value) == _DASH:
        return type(value)("-")
    if isinstance(value, list | tuple):
        return type(value)(map(_with_dashes, value))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _with_dashes(item) for name, item in vars(value).items()})
    return value


def _expand_patterns(files: Sequence[str]) -> Iterator[str]:
    """Expand patterns such as months/*.csv, which Windows shells pass on unexpanded."""
    for file in files:
        if glob.escape(file) == file or os.path.lexists(file):
            yield file
            continue
        matches = sorted(glob.glob(file, recursive=True))  # noqa: PTH207
        if not (matches := [match for match in matches if not is_system_file(Path(match))]):
            raise InputError(f"There is no file that matches the pattern {file}.")
        yield from matches


def _is_interruption(error: BaseException | None) -> bool:
    """Ctrl-C inside a kernel comes out as the cause of a `SystemError`."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _code(error: BaseException) -> str:
    if isinstance(error, InputError):
        return error.code
    if isinstance(error, CycloptsError):
        return "usage"
    # scikit-learn refuses a bad --set value with an error that is a ValueError and a TypeError.
    return "input" if isinstance(error, ValueError) and isinstance(error, TypeError) else "failure"


def _describe(error: BaseException) -> str:
    lines = str(error).replace(_DASH, "-").splitlines()
    text = " ".join(line.strip() for line in lines if line.strip())
    if _code(error) != "failure":
        return text
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"{type(error).__name__}: {text} (set RINGWISE_TRACEBACK=1 for details)"
