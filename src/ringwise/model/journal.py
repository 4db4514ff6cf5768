"""The journal: a record of every change that was made to a model.

It holds no ids and no values of rows. Nothing that the model derives depends on it.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from ringwise import __version__
from ringwise.exceptions import require
from ringwise.log.log import Log

if TYPE_CHECKING:
    import polars as pl


class Change(NamedTuple):
    """One line of the journal. The last four fields are set once the model has been derived.

    Attributes
    ----------
    action : str
        What was done, such as "learn", "erase" or "rebuild".
    batches : tuple of str
        The names of the batches that it was done to.
    rows : int
        How many rows were added, changed or removed.
    time : str
        When it was done, in ISO 8601 format and in UTC.
    version : str
        The version of Ringwise that did it.
    before, after : str or None
        The model's fingerprint, or None while it could not predict. Changes that were derived
        together have the same pair.
    """

    action: str
    batches: tuple[str, ...] = ()
    rows: int = 0
    time: str = ""
    version: str = ""
    before: str | None = None
    after: str | None = None


Journal = tuple[Change, ...]


def stamped(changes: Iterable[Change], before: str | None, after: str | None) -> Journal:
    """Complete some changes with the time, the version and the fingerprints."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return tuple(
        change._replace(time=time, version=__version__, before=before, after=after)
        for change in changes
    )


def removals(action: str, before: Log, after: Log) -> Journal:
    """Describe the batches whose rows are held in the log `before` and not in the log `after`."""
    kept = {info.name for info in after.held}
    gone = {info.name: info.n_rows for info in before.held if info.name not in kept}
    return (Change(action, tuple(gone), sum(gone.values())),) if gone else ()


def with_known_batches(journal: Journal, log: Log) -> Journal:
    """Leave out the names of the batches that are no longer in `log`."""
    known = {info.name for info in log.filled}
    return tuple(
        change._replace(batches=tuple(name for name in change.batches if name in known))
        for change in journal
    )


def as_records(journal: Journal) -> list[dict[str, Any]]:
    """Return the journal as JSON holds it, with the time first."""
    return [{"time": change.time} | change._asdict() for change in journal]


def from_records(records: Any) -> Journal:
    """Read a stored journal."""
    require(isinstance(records, list) and all(map(_is_record, records)), "its journal is malformed")
    return tuple(Change(**record | {"batches": tuple(record["batches"])}) for record in records)


def _is_record(record: Any) -> bool:
    return isinstance(record, dict) and record.keys() == set(Change._fields)


def as_frame(journal: Journal) -> "pl.DataFrame":
    """Return the journal as `changes_` gives it."""
    import polars as pl

    types: dict[str, Any] = dict.fromkeys(["time", *Change._fields], pl.String)
    types |= {"batches": pl.List(pl.String), "rows": pl.Int64}
    frame = pl.DataFrame(as_records(journal), types)
    return frame.with_columns(pl.col("time").str.to_datetime("%FT%T%:z", time_zone="UTC"))


def in_cells(change: Change) -> list[Any]:
    """Format a change for a table with the columns of `HEADER`."""
    names = change.batches
    batches = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
    time = change.time.replace("T", " ").removesuffix("+00:00")
    prints = (fingerprint[:12] if fingerprint else "-" for fingerprint in change[-2:])
    return [time, change.action, batches, change.rows, change.version, *prints]


HEADER = ("time (UTC)", "action", "batches", "rows", "version", "before", "after")
