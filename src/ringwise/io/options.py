"""Options for reading files. This module imports no large library, so that --help is fast."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to find the cells of a file.

    Parameters
    ----------
    sheet
        The sheet of a workbook, by name or by position from 1.
    encoding
        The encoding of a text file, such as cp1252 or utf-16. UTF-8 by default.
    separator
        The character between cells, if it is not a comma, semicolon, tab or bar.
    skip_lines
        The number of lines to skip at the top. A simple title is skipped automatically.
    header
        Whether the first row holds the names of the columns.
    decimal
        The decimal mark. Needed only if the file's numbers are ambiguous, as 1,234 is.
    date_order
        Whether 01/02/2026 starts with the day or the month. Needed only if no date shows it.
    blank
        An extra value that means missing, such as -999. May be repeated.
    similar_labels
        Whether labels that look like spellings of one class are merged or kept apart.
    """

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    skip_lines: int = 0
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    blank: tuple[str, ...] = ()
    similar_labels: Literal["merge", "keep"] | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(FileOptions):
    """How to find the cells of a file, and what its columns hold.

    Parameters
    ----------
    drop
        A column to leave out. May be repeated, like the next four.
    number
        A column to read as numbers, even if it looks like an id or carries a unit.
    category
        A column to read as categories, even if it holds numbers or looks like an id.
    date
        A column to read as dates, even if they are written like 20260131.
    text
        A column to read as free text, even if it is short or looks like names.
    """

    drop: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
