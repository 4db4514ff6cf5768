"""The cache that holds a model's batches and everything that is derived from them.

An artifact is one cached value, such as a trained expert. Its key is a digest of everything that it
depends on: the content of the batches, the kinds of the columns, the seed and the settings. An
artifact therefore never goes out of date. After an edit, the model asks for other keys, and the
artifacts that it no longer asks for are dropped.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any


@dataclass(frozen=True, eq=False)
class Artifact:
    """A value in memory, or a function that reads or computes the value.

    Attributes
    ----------
    checksum : str or None
        The name of the stored part that holds this value, if it came from a model folder.
    folder : Path or None
        The model folder that `read` needs.
    """

    value: Any = None
    read: Callable[[], Any] | None = None
    checksum: str | None = None
    folder: Path | None = None

    @property
    def is_in_memory(self) -> bool:
        return self.read is None

    def get(self) -> Any:
        # A value that is read is not kept, so memory does not grow with the number of batches.
        return self.value if self.read is None else self.read()

    def in_memory(self) -> "Artifact":
        """Return an artifact with the same value, which no longer needs the disk."""
        return self if self.is_in_memory else Artifact(self.get(), checksum=self.checksum)

    def changed_on_reading(self, change: Callable[[Any], Any]) -> "Artifact":
        """Return an artifact that reads this one and applies `change`, each time it is used."""
        return Artifact(read=partial(_changed, self, change), folder=self.folder)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle and deep-copy the value, so that the copy does not depend on a folder."""
        return {"value": self.get()}


def _changed(source: Artifact, change: Callable[[Any], Any]) -> Any:
    return change(source.get())


@dataclass(frozen=True, eq=False)
class ArtifactCache:
    """Artifacts by key. Artifacts are immutable, so copies of a cache share them."""

    artifacts: dict[str, Artifact] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self.artifacts

    def __getitem__(self, key: str) -> Any:
        return self.artifacts[key].get()

    def get(self, key: str) -> Any:
        """Return an artifact's value, or None if it is not here."""
        return self.artifacts[key].get() if key in self.artifacts else None

    def __setitem__(self, key: str, value: Any) -> None:
        self.artifacts[key] = Artifact(value)

    def __or__(self, other: "ArtifactCache") -> "ArtifactCache":
        return ArtifactCache(self.artifacts | other.artifacts)

    def copy(self) -> "ArtifactCache":
        return ArtifactCache(dict(self.artifacts))

    def only(self, keys: Iterable[str]) -> "ArtifactCache":
        """Return a cache with those of `keys` that are here."""
        return ArtifactCache(
            {key: self.artifacts[key] for key in sorted(keys) if key in self.artifacts}
        )
