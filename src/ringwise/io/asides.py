"""Rows of a text file or a sheet that are not data: notes, totals, units, a repeated header."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from ringwise.io.raw import Piece, some_of
from ringwise.tables.cells import quoted
from ringwise.tables.labels import TOTAL
from ringwise.tables.numbers import plain_numbers, readings, without_blank_words

#: The start of a note above or below a table, such as "Source:" or "(12 rows)".
NOTE = (
    r"(?i)^(#+ |\*+ ?[a-z]|// |©|[-=_*]{3,}$|```|\x1a|\(?\d[\d,]* (rows?|records?)\b|page \d"
    r"|end of |(sources?|notes?) ?:"
    r"|(generated|exported|printed|created|downloaded) (on|by|at|from)\b)"
)
#: Only this many columns from the left, and rows from the top, are examined.
_COLUMNS, _ROWS = 30, 200


def without_asides(
    pieces: Iterable[tuple[Piece, np.ndarray]], header: Sequence[str | None], remarks: list[str]
) -> Iterator[Piece]:
    """Remove the rows that are not data, and add a warning about them to `remarks`.

    A `Piece` is a block of consecutive rows of a file. Each one comes with a mask of the rows that
    are already known to be notes.
    """
    skipped: dict[str, list[str]] = {}
    file, first = "", True
    for piece, notes in pieces:
        file, starts, first = piece.file, first and bool(header), first and not len(piece.rows)
        finders: dict[str, Callable[[Piece], np.ndarray]] = {
            "as a line of text": lambda rows, known=notes: known | _notes(rows),  # type: ignore[misc]
            "as the header again": lambda rows: _headers(rows, header),
            **({"as a row of units": _units} if starts else {}),
            "as a row of totals": _totals,
        }
        for reason, find in finders.items():
            if len(piece.rows) and (found := find(piece)).any():
                skipped.setdefault(reason, []).extend(_places(piece, found))
                piece = piece.filter(~found)
        yield piece
    for reason, places in skipped.items():
        remarks.append(f"{file}: skipped {some_of(places)}, {reason}.")


def _places(piece: Piece, found: np.ndarray) -> Iterator[str]:
    for position in np.flatnonzero(found).tolist():
        start = next(filter(None, piece.cells.row(position)), "")
        yield f"row {piece.rows[position]} ({quoted(start)})"


def _left(piece: Piece, n_columns: int = _COLUMNS) -> list[pl.Series]:
    return [piece.column(name) for name in piece.cells.columns[:n_columns]]


def _mask(flags: pl.Series) -> np.ndarray:
    return flags.fill_null(False).to_numpy().copy()


def _numbers(cells: pl.Series) -> np.ndarray:
    if (plain := plain_numbers(cells)) is not None:
        return plain.to_numpy()
    both = readings(cells)
    return both["comma" if both["comma"].count() > both["point"].count() else "point"].to_numpy()


def _notes(piece: Piece) -> np.ndarray:
    """Find the notes: rows that fill only their first cell, with text unlike that column's."""
    first, *others = _left(piece, 2)
    if not others or not others[0].null_count():
        return np.zeros(len(first), bool)
    lone = _mask(first.is_not_null())
    for cells in _left(piece, piece.cells.width)[1:]:
        lone &= cells.is_null().to_numpy()
    usual = first.filter(~lone).drop_nulls().head(_ROWS)
    unlike = first.str.contains(NOTE)
    if len(usual) >= 5 and not usual.str.contains(r"\p{L} +\S|\S +\p{L}").any():
        unlike |= first.str.contains(r"\p{L}{3}.* .*\p{L}{2}|: ")
    if len(usual) >= 5 and not usual.str.contains(r"\p{L}").any():
        unlike |= without_blank_words(first).str.contains(r"^\p{L}{3}").fill_null(False)
    return lone & _mask(unlike)


def _headers(piece: Piece, header: Sequence[str | None]) -> np.ndarray:
    """Find repeats of the header, as in concatenated files, and lines of dashes."""
    first = _left(piece, 1)[0]
    found = np.zeros(len(first), bool)
    names = [name and name.casefold() for name in header]
    if len(names) < 2 or not any(map(str.isalpha, "".join(filter(None, names)))):
        return found
    lead = next(position for position, name in enumerate(header) if name)
    suspects = (
        piece.column(piece.cells.columns[lead]).str.to_lowercase() == str(header[lead]).lower()
    )
    for position in (suspects | first.str.starts_with("---")).arg_true():
        row = [cell and cell.casefold() for cell in piece.cells.row(position)]
        found[position] = row == names or not "".join(filter(None, row)).strip("-:=")
    return found


def _units(piece: Piece) -> np.ndarray:
    """Tell whether the first row gives the columns' units, such as "kg" or "(years)".

    Such a row has no numbers, and has words in columns that otherwise hold numbers. The result is a
    mask of the rows, in which only the first can be True.
    """
    found = np.zeros(len(piece.rows), bool)
    cells = pl.Series(piece.cells.row(0), dtype=pl.String)
    tops = without_blank_words(cells[:_COLUMNS])
    if len(found) < 5 or tops.str.contains(r"^\W*\d").any():
        return found
    below = (without_blank_words(column[1:_ROWS]).drop_nulls() for column in _left(piece))
    numeric = [len(cells) > 0 and cells.str.contains(r"^[-+]?[\d.,]+$").all() for cells in below]
    words = tops.filter(pl.Series(numeric)).drop_nulls()
    unitless = cells.count() > 1 and cells.str.contains(r"^[-\u2013]+$").all()
    is_sign_or_bracketed = words.str.contains(r"^([\p{Sc}%]|[(\[].*[)\]])$").any()
    found[0] = unitless or len(words) >= 2 or is_sign_or_bracketed
    return found


def _totals(piece: Piece) -> np.ndarray:
    """Find the rows of totals.

    A candidate is labelled with a word such as "Total", or is the last row and has an empty cell.
    It counts if its numbers are the sums or means of other rows, or if the word stands in a numeric
    column.
    """
    labelled = np.zeros(len(piece.rows), bool)
    for cells in _left(piece, 3):
        labelled |= _mask(cells.str.contains(TOTAL))
    is_gapped = None in piece.cells.row(-1)
    if not (labelled.any() or (is_gapped and len(labelled) > 10)):
        return labelled
    columns = np.column_stack(list(map(_numbers, _left(piece))))
    numeric = np.isfinite(columns[~labelled]).sum(axis=0) > 0.5 * max(1, (~labelled).sum())
    numbers = columns[:, numeric]
    # "Total" may be a real category. In that case, most rows with it do not add up.
    positions = np.flatnonzero(labelled)
    sample = positions[:: 1 + len(positions) // 20]
    confirmed = [
        _adds_up(numbers, labelled, at) or _replaces_number(piece, numeric, at) for at in sample
    ]
    if confirmed and np.mean(confirmed) <= 0.5:
        labelled[:] = False
        labelled[-1] = bool(sample[-1] == len(labelled) - 1 and confirmed[-1])
    elif not confirmed:
        sums = np.nansum(numbers[:-1], axis=0)
        informative = np.isfinite(numbers[-1]) & (np.count_nonzero(numbers[:-1] > 0, axis=0) > 5)
        labelled[-1] = informative.any() and np.allclose(
            numbers[-1, informative], sums[informative], rtol=1e-4
        )
    return labelled


def _replaces_number(piece: Piece, numeric: np.ndarray, position: int) -> bool:
    cells = pl.Series(piece.cells.row(position)[: len(numeric)], dtype=pl.String)
    return bool((_mask(cells.str.contains(TOTAL)) & numeric).any())


def _adds_up(numbers: np.ndarray, labelled: np.ndarray, position: int) -> bool:
    """Return whether a row holds sums or means, of its section or of all the rows above it."""
    row, above = numbers[position], np.flatnonzero(~labelled[:position])
    start = max(np.flatnonzero(labelled[:position]), default=-1)
    filled = np.isfinite(row)
    if len(above) < 2 or not filled.any():
        return False
    for rows in filter(len, (above[above > start], above)):
        part = numbers[np.ix_(rows, filled)]
        sums, counts = np.nansum(part, axis=0), np.isfinite(part).sum(axis=0)
        means = sums / np.maximum(counts, 1)
        fits = np.isclose(row[filled], sums, 1e-3, 0.006) | np.isclose(row[filled], means, 0, 0.006)
        if len(rows) > 1 and (fits & (row[filled] != 0)).mean() >= 0.5:
            return True
    # In a long file, a total also covers rows that were read earlier, and cannot be checked. It is
    # accepted if it is over ten times as large as any row here.
    largest = np.nan_to_num(np.abs(numbers[np.ix_(above, filled)])).max(axis=0)
    return len(above) > 10 and bool((np.abs(row[filled]) > 10 * largest).mean() >= 0.5)
