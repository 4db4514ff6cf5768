"""The user's ids: storing them, and finding them again however they are spelled.

An id is stored as it was given. Two spellings that certainly mean the same id, such as 1005 and
1005.0, have the same `id_key`, and match. Spellings that only may mean the same id, such as 007
and 7, do not match, and a warning names them.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from uuid import UUID

import numpy as np

from ringwise.exceptions import InputError, warn
from ringwise.tables.cells import Values, as_categories, as_category, coded, listed, quoted
from ringwise.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

#: From these sizes on, 64-bit and 32-bit floats cannot hold every whole number.
_FLOAT64_LIMIT, _FLOAT32_LIMIT = 2**53, 2**24
#: Ids are not judged by their last digits unless there are this many.
_ENOUGH_IDS = 10
#: What protects an id from a spreadsheet: ="007", or an apostrophe in front.
_PROTECTED = re.compile(r'="(.+)"|\'([-+=@\d].*)', re.DOTALL)
#: 1005.0 or 1005,00. The id 12.000 does not match, since it may mean 12000.
_ZERO_FRACTION = re.compile(r"(?![1-9]\d{0,2}[.,]000$)(-?\d+)[.,]0+", re.ASCII)
_THOUSANDS = re.compile(r"([1-9]\d{0,2}(?:,\d{3})+)(?:\.0+)?", re.ASCII)
_SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?([eE])\+(\d\d?)", re.ASCII)
_UUID = re.compile(r"(?i)(?:urn:uuid:)?\{?[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?")
_REMEDY = "Pass ids as text or as whole numbers."


def id_name(cell: Any) -> str | None:
    """Spell an id as it is stored. Return None for a blank.

    >>> id_name(1005.0), id_name(Decimal("12.000")), id_name(bytes(range(16)))
    ('1005', '12', '00010203-0405-0607-0809-0a0b0c0d0e0f')
    """
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        return str(int(cell))
    if isinstance(cell, bytes):
        text = cell.decode(errors="replace")
        if "\ufffd" in text or not text.isprintable():
            return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()
    return as_category(cell)


def id_key(name: str) -> str:
    """Reduce an id to a key that all its spellings share.

    >>> {id_key(name) for name in ("1005", "1005.00", "1,005", "'1005", "1.005e+03")}
    {'1005'}
    """
    if name.isalnum() and len(name) != 32:
        return name
    if protected := _PROTECTED.fullmatch(name):
        name = protected[1] or protected[2]
    if whole := _ZERO_FRACTION.fullmatch(name) or _THOUSANDS.fullmatch(name):
        return whole[1].replace(",", "")
    if _SCIENTIFIC.fullmatch(name) and not _is_shortened(name):
        number = Decimal(name.replace(",", "."))
        return str(int(number)) if number == int(number) else name
    return UUID(name.lower()).hex if _UUID.fullmatch(name) else name


def _is_shortened(name: str) -> bool:
    """Tell whether an id in scientific notation, such as 1.23457E+11, may have lost digits."""
    if not (parts := _SCIENTIFIC.fullmatch(name)):
        return False
    # R and Python write a small e, and keep every digit that a float holds. Spreadsheets do not.
    lacks_digits = parts[2] == "E" and len(parts[1] or "") < int(parts[3])
    return lacks_digits or float(name.replace(",", ".")) >= _FLOAT64_LIMIT


def _all_fit(names: Sequence[str], dtype: type[np.floating], limit: int) -> bool:
    """Tell whether many ids are above a float type's `limit`, and yet it holds each exactly."""
    sample = map(id_key, names[:: 1 + len(names) // 1_000])
    long = [int(key) for key in sample if key.isdecimal() and len(key) < 38 and int(key) >= limit]
    return len(long) >= _ENOUGH_IDS and all(int(dtype(number)) == number for number in long)


def _is_rounded_float(cell: Any) -> bool:
    limit = _FLOAT32_LIMIT if isinstance(cell, np.float32) else _FLOAT64_LIMIT
    return isinstance(cell, float | np.floating) and abs(float(cell)) >= limit


def id_table(values: Values, column: str) -> Table:
    """Store a batch's ids as one column of categories, and warn of those that cannot serve."""
    values = coded(values)
    codes, names = as_categories(values, id_name)
    if blank := int(np.isnan(codes).sum()):
        warn(
            f"Column {column!r} is blank in {blank:,} of the rows. Those rows cannot be labelled "
            "or erased by id."
        )
    floats = [cell for cell in values.cells if isinstance(cell, float) and cell == cell]
    if (
        any(map(_is_rounded_float, floats))
        or any(_is_shortened(name) for name in names if "+" in name)
        or _all_fit(names, np.float64, _FLOAT64_LIMIT)
        or (floats and _all_fit(names, np.float32, _FLOAT32_LIMIT))
    ):
        warn(
            f"The ids in column {column!r}, such as {quoted(names[-1])}, seem to have lost digits "
            f"as floats. Different people may now share an id. {_REMEDY}"
        )
    elif len(floats) >= _ENOUGH_IDS and not any(map(float.is_integer, floats[:_ENOUGH_IDS])):
        warn(f"Column {column!r} is taken as the ids, but it holds fractions, such as {floats[0]}.")
    return Table(codes[:, None], (names,))


def id_cells(ids: Any) -> np.ndarray:
    """Return one id, or one column of ids, as an array of objects."""
    if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__"):
        ids = [ids]
    if len(shape := getattr(ids, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise InputError(f"ids must be one column, but has the shape {shape}.")
        ids = np.asarray(ids)[:, 0]
    if str(getattr(ids, "dtype", "")).lower() == "float32":  # a list would hide that type
        ids = np.asarray(ids)
    cells = ids.to_pylist() if hasattr(ids, "to_pylist") else list(ids)
    return np.fromiter(cells, object, len(cells))


def id_keys(ids: Table) -> np.ndarray:
    """Return each row's `id_key`, or an empty string for a blank."""
    (names,) = ids.levels
    return np.array([*map(id_key, names), ""], object)[ids.positions(0, names)]


class IdSearch:
    """Looks for some ids in one batch after another.

    Attributes
    ----------
    names : list of str
        The distinct ids, each as it was first given.
    positions : ndarray
        For each of the given cells, its position in `names`, or -1 if it is blank.
    """

    def __init__(self, cells: np.ndarray) -> None:
        self.names: list[str] = []
        self._by_key: dict[str, int] = {}
        self.positions = np.array([self._add(cell) for cell in cells], np.intp)
        spellings = [(at, text) for key, at in self._by_key.items() for text in _roundings(key)]
        outlines = _outlines([text for _, text in spellings])
        self._by_outline = dict(zip(outlines, (at for at, _ in spellings), strict=True))
        self._outlines = outlines.implode()
        self._similar: dict[int, tuple[str, str]] = {}
        self._example = ""

    def _add(self, cell: Any) -> int:
        if (name := id_name(cell)) is None:
            return -1
        if _is_rounded_float(cell) or _is_shortened(name):
            raise InputError(
                f"The id {quoted(cell)} has lost digits as a float, so it may match the wrong "
                f"rows. {_REMEDY}"
            )
        position = self._by_key.setdefault(id_key(name), len(self.names))
        if position == len(self.names):
            self.names.append(name)
        return position

    def rows(self, ids: Table, batch: str) -> np.ndarray:
        """Return each row's position in `names`, or -1 if its id is not wanted."""
        (stored,) = ids.levels
        self._example = stored[0] if stored else self._example
        found, similar = np.full(len(stored) + 1, -1), {}
        for code, outline in self._candidates(stored):
            if (position := self._by_key.get(id_key(stored[code]))) is not None:
                found[code] = position
            elif outline in self._by_outline:
                similar[self._by_outline[outline]] = stored[code]
        if found.max() >= 0 and _all_fit(stored, np.float64, _FLOAT64_LIMIT):
            raise InputError(
                f"The ids of batch {batch!r} lost digits as floats, so one id may match several "
                "people. Forget that batch, or replace it by rows whose ids are whole."
            )
        # A batch that holds both spellings shows that they are different ids.
        for position in similar.keys() - set(found.tolist()):
            self._similar.setdefault(position, (similar[position], batch))
        return found[np.fmax(ids.values[:, 0], -1).astype(np.intp)]

    def _candidates(self, stored: Sequence[str]) -> Iterator[tuple[int, str]]:
        """Yield the position and `_outlines` form of each stored id that resembles a wanted one."""
        outlines = _outlines(stored)
        wanted = outlines.is_in(self._outlines) | outlines.str.contains(r"^\d+e\d{0,2}$")
        return zip(wanted.arg_true(), outlines.filter(wanted), strict=True)

    def report(self, is_found: np.ndarray, where: str, strict: bool) -> int:
        """Warn of unknown ids and of similar ones, and return how many are unknown.

        If `strict`, an unknown id is an error. `where` completes "unknown to ...".
        """
        doubts = [
            f"Batch {batch!r} has the id {quoted(twin)}, which was not matched with "
            f"{quoted(self.names[position])}: {cause}."
            for position, (twin, batch) in sorted(self._similar.items())
            if (cause := _difference(id_key(self.names[position]), id_key(twin)))
        ]
        more = f" There are {len(doubts) - 1:,} more such ids." * (len(doubts) > 1)
        advice = "If it is the same id, pass it as the batch spells it."
        message = f"{doubts[0]}{more} {advice}" if doubts else ""
        if unknown := [name for name, known in zip(self.names, is_found, strict=True) if not known]:
            example = f"The model's ids look like {quoted(self._example)}." * (not is_found.any())
            message = (
                f"{len(unknown):,} of the ids are unknown to {where}: {listed(unknown, 5)}. "
                + (message or example)
            ).strip()
            if strict:
                raise InputError(message)
        if message:
            warn(message)
        return len(unknown)


def _outlines(names: Sequence[str]) -> "pl.Series":
    """Reduce ids to their letters and digits, without case and without padding zeros."""
    import polars as pl

    try:
        text = pl.Series(names, dtype=pl.String)
    except UnicodeEncodeError:
        text = pl.Series([name.encode(errors="replace").decode() for name in names])
    return (
        text.str.to_lowercase()
        .str.replace(r'^urn:uuid:|(?:\.0+|,00?|,0{4,})"?$', "")
        .str.replace_all(r"[\W_]", "")
        .str.replace_all(r"(^|\D)0+", "$1")
    )


def _roundings(key: str) -> set[str]:
    """Return an id, and what a float or a spreadsheet makes of it if it is a long number."""
    if not (key.isdecimal() and 12 <= len(key) < 38):
        return {key}
    number = float(key)
    in_a_sheet = re.sub(r"\.?0*E", "E", f"{number:.5E}")
    return {key, str(int(number)), repr(number), key[:15].ljust(len(key), "0"), in_a_sheet}


def _difference(wanted: str, stored: str) -> str | None:
    """Describe how two similar ids differ. Return None if they are clearly different ids."""
    if wanted.casefold() == stored.casefold():
        return "the letter case differs"
    if _without_padding(wanted) == _without_padding(stored):
        return "the leading zeros differ, and a spreadsheet may have dropped them"
    if stored in _roundings(wanted):
        return "it may have lost digits as a float"
    groups = [re.findall(r"\d+", _without_padding(name)) for name in (wanted, stored)]
    if groups[0] == groups[1] or wanted.isalnum() or stored.isalnum():
        return "the punctuation or the spacing differs"
    return None


def _without_padding(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", name)
