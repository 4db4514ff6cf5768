"""All that commands print. Results go to standard output, everything else to standard error."""

import json
import logging
import math
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

from ringwise._text import Ranged, safe
from ringwise.exceptions import RingwiseWarning

if TYPE_CHECKING:
    import polars as pl

#: Whether the command was given --json.
AS_JSON = ContextVar("as_json", default=False)


def safe_cells(text: "pl.Series") -> "pl.Series":
    """Escape control characters in CSV cells, as `safe` does, but keep tabs and line feeds."""
    suspects = text.filter(text.str.contains(r"[[\p{C}\p{Zl}\p{Zp}]--[\t\n]]"))
    letters = set("".join(suspects.unique())) - set("\t\n")
    return text.str.replace_many({letter: safe(letter) for letter in letters}) if letters else text


def say(line: str = "") -> None:
    """Print one line of a result."""
    encoding = sys.stdout.encoding or "utf-8"
    print(safe(line).encode(encoding, "backslashreplace").decode(encoding))


def note(line: str = "") -> None:
    """Print one line that is not part of the result."""
    tell("note", "note", line)


def tell(level: Literal["note", "warning", "error"], code: str, message: str) -> None:
    """Print a message to standard error, as a line of JSON under --json."""
    if AS_JSON.get():
        line = json.dumps({"level": level, "code": code, "message": message})
    else:
        line = safe(message if level == "note" else f"{level.title()}: {message}")
    print(line, file=sys.stderr)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print a warning. This replaces `warnings.showwarning` while a command runs."""
    code = message.code if isinstance(message, RingwiseWarning) else "warning"
    tell("warning", code, str(message))


@contextmanager
def logged_as_notes() -> Iterator[None]:
    """Print what the library logs, such as a wait for a lock, as notes."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(record.getMessage())

    logger = logging.getLogger("ringwise")
    logger.addHandler(handler := Notes())
    try:
        yield
    finally:
        logger.removeHandler(handler)


def counted(count: int, noun: str) -> str:
    """Put a count before a noun.

    >>> counted(1, "row"), counted(1200, "batch")
    ('1 row', '1,200 batches')
    """
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "s")) else "s"
    return f"{count:,} {noun}{ending}"


class Figure(str):
    """A number that is already formatted as text. Tables align it to the right."""


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    digits: int = 3,
    write: Callable[[str], None] = say,
) -> None:
    """Print aligned columns, numbers to the right. No cell is ever cut short or wrapped.

    >>> print_table(["batch", "rows", "accuracy"], [["jan", 1200, None], ["feb", 80, 0.5]])
    batch   rows  accuracy
    jan    1,200         -
    feb       80     0.500
    """
    rows = list(rows)
    columns = []
    for position, title in enumerate(header):
        values = [row[position] for row in rows]
        cells = [safe(title), *(_cell(value, digits) for value in values)]
        width = max(map(_width, cells))
        right = any(isinstance(value, Real | Figure | Ranged) for value in values)
        right = right or all(value is None for value in values)
        gaps = [" " * (width - _width(cell)) for cell in cells]
        columns.append([g + c if right else c + g for c, g in zip(cells, gaps, strict=True)])
    for line in zip(*columns, strict=True):
        write("  ".join(line).rstrip())


def _cell(value: Any, digits: int) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:.{digits}f}" if isinstance(value, Real) else safe(value)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)


def print_json(result: Any) -> None:
    """Print strict JSON: NumPy values become plain ones, and NaN becomes null."""
    print(json.dumps(_plain(result), indent=2, default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar, on a terminal only. Yields `advance(steps=1, total=None)`.

    Work that has no countable steps shows a moving bar and the elapsed time, without a count.
    """
    if not sys.stderr.isatty():
        yield lambda steps=1, total=None: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeElapsedColumn(),
    )
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    shared = sys.stdout.isatty()  # then results must be printed above the bar, not through it
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task(safe(description), total=total, count=f"0/{total:,}" if total else "")

        def advance(steps: int = 1, total: int | None = None) -> None:
            bar.update(task, advance=steps, total=total)
            (now,) = bar.tasks
            bar.update(task, count=f"{now.completed:,}" + (f"/{now.total:,}" if now.total else ""))

        yield advance


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, once, if Numba compiles a kernel instead of loading it from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, event: Any) -> None:
            if not self.given:
                self.given = True
                note("Compiling kernels for this machine. Later runs reuse them where possible.")

        def on_end(self, event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
