"""Letting a cluster's worker read a file itself, if it sees the same file."""

import os
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

_SAMPLE_BYTES = 65_536
#: A worker returns a file's rows in one piece, so a larger file is better streamed by the caller.
_MOST_BYTES = 250_000_000


@dataclass(frozen=True)
class FileReference:
    """A file's full path, size and digest. A worker uses them to check that it sees that file."""

    path: str
    size: int
    ends: bytes

    def is_here(self) -> bool:
        return locate(self.path) == self


def locate(path: str | Path) -> FileReference | None:
    """Describe a regular file. Return None for standard input, a pipe or a very large file."""
    location = Path(path).absolute()  # not resolved, since a link's own suffix gives the format
    with suppress(OSError):
        if str(path) != "-" and location.is_file() and location.stat().st_size <= _MOST_BYTES:
            with location.open("rb") as file:
                start, size = file.read(_SAMPLE_BYTES), file.seek(0, os.SEEK_END)
                file.seek(max(0, size - _SAMPLE_BYTES))
                return FileReference(str(location), size, blake2b(start + file.read()).digest())
    return None
