"""Where a model keeps its parts: batches, and everything derived from them.

A part's key is a digest of all that went into it. So learning, forgetting, replacing and
rebuilding are one operation: work out which keys the log calls for, derive the parts that are
missing, and drop the rest. A part that depends on a forgotten batch is never asked for again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Entry:
    """A part in memory, or a way to read it. `checksum` names its file once it has been stored."""

    value: Any = None
    read: Callable[[], Any] | None = None
    checksum: str | None = None

    def get(self) -> Any:
        # A part that is read is not kept after use, so memory does not grow with the model's past.
        return self.read() if self.value is None and self.read else self.value

    def __getstate__(self) -> dict[str, Any]:
        """A pickled or copied model is whole, and no longer tied to its folder."""
        return {"value": self.get()}


@dataclass(frozen=True, eq=False)
class Shelf:
    """Parts by key. Parts never change, so copies of a shelf share them."""

    entries: dict[str, Entry] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def __getitem__(self, key: str) -> Any:
        return self.entries[key].get()

    def __setitem__(self, key: str, value: Any) -> None:
        self.entries[key] = Entry(value)

    def copy(self) -> "Shelf":
        return Shelf(dict(self.entries))

    def only(self, keys: Iterable[str]) -> "Shelf":
        """Return a shelf with those of `keys` that are here."""
        return Shelf({key: self.entries[key] for key in sorted(keys) if key in self.entries})
