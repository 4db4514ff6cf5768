"""Where a model keeps its artifacts: its batches, and everything derived from them.

A key is a digest of the batches and settings that went into the artifact. The model's seed and the
kinds of its columns go in too but are not in the key, so a cache serves one seed and one schema.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Artifact:
    """A value in memory, or a way to read it. `checksum` names its file once it has been stored."""

    value: Any = None
    read: Callable[[], Any] | None = None
    checksum: str | None = None

    def get(self) -> Any:
        # A value that is read is not kept after use, so memory does not grow with the model's past.
        return self.read() if self.value is None and self.read else self.value

    def __getstate__(self) -> dict[str, Any]:
        """A pickled or copied model is whole, and no longer tied to its folder."""
        return {"value": self.get()}


@dataclass(frozen=True, eq=False)
class ArtifactCache:
    """Artifacts by key. They never change, so copies of a cache share them."""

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

    def copy(self) -> "ArtifactCache":
        return ArtifactCache(dict(self.artifacts))

    def only(self, keys: Iterable[str]) -> "ArtifactCache":
        """Return a cache with those of `keys` that are here."""
        return ArtifactCache(
            {key: self.artifacts[key] for key in sorted(keys) if key in self.artifacts}
        )
