"""The files of a model folder: parts named by their checksums, and a manifest that lists them.

Parts never change. A writer adds new parts, replaces the manifest atomically, and only then
deletes the parts that the new manifest does not list. A reader therefore needs no lock: it either
reads one whole version, or finds that a part is gone and starts again.

Parts are deleted only if a manifest shows that they are unused. The first writer has no manifest
yet, so it creates a marker file, which it later renames to the manifest. If a folder has parts but
neither file, the model has lost its manifest, and nothing is deleted.
"""

import errno
import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ringwise._files import user_files
from ringwise.exceptions import ModelError, require

FORMAT = 3
MANIFEST = "ringwise.json"

_LOCK = "ringwise.lock"
_MARKER = "ringwise.first"
_PARTS = "parts"
_UNFINISHED = ".unfinished"
_CHECKSUM = re.compile(r"[0-9a-f]{64}")
_PART_FILE = re.compile(r"[0-9a-f]{64}\.npz(\.unfinished)?")
_OWN_NAMES = {_LOCK, _MARKER, _MARKER + _UNFINISHED, MANIFEST + _UNFINISHED, _PARTS}
#: Seconds between tries to replace or delete a file that a reader has open, which Windows refuses.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3) if os.name == "nt" else ()
#: Seconds that a writer waits for the lock before it says that it is waiting.
_QUIET_WAIT = 1.0
_NOT_SAVED = "The change was not saved, and the folder is as it was before"
_NOT_SWEPT = (
    "The change was saved, but files of the previous version, with any erased rows, may remain "
    "until the model is next changed"
)

_logger = logging.getLogger(__name__)


class PartGone(ModelError):
    """A part's file is missing, perhaps because a writer has saved a newer version."""


class NewerFormat(ModelError):
    """The folder was written by a later release of Ringwise."""


def _checksum(manifest: dict[str, Any]) -> str:
    return sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


class Folder:
    """A folder that holds a model, or that a model is about to be saved in."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self.path = Path(path).expanduser().resolve()

    def has_model(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def has_parts(self) -> bool:
        return any(_PART_FILE.fullmatch(file.name) for file in self._part_files())

    def has_lost_manifest(self) -> bool:
        # The marker is tested first, because a first writer may be renaming it to the manifest.
        return self.has_parts() and not (self.path / _MARKER).exists() and not self.has_model()

    def manifest(self) -> dict[str, Any]:
        if self.has_lost_manifest():
            raise ModelError(
                f"The model is damaged: {self.name} has parts, but no {MANIFEST}. Restore that "
                "file from a backup, or delete the folder to start again."
            )
        if not self.has_model():
            raise ModelError(f"There is no Ringwise model at {self.name}.")
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            version, checksum = int(manifest["format"]), manifest.pop("checksum", None)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ModelError(
                f"The model is damaged: {self.name}/{MANIFEST} is unreadable."
            ) from None
        if version > FORMAT:
            raise NewerFormat(
                f"The model at {self.name} has format {version}, and this Ringwise reads up to "
                f"{FORMAT}. Upgrade Ringwise."
            )
        require(checksum == _checksum(manifest), f"{self.name}/{MANIFEST} fails its checksum")
        return manifest

    def part_path(self, checksum: str) -> Path:
        require(_CHECKSUM.fullmatch(checksum), "a part has a bad name")
        return self.path / _PARTS / f"{checksum}.npz"

    def read(self, checksum: str) -> bytes:
        where = f"{self.name}/{_PARTS}/{checksum}.npz"
        try:
            data = self.part_path(checksum).read_bytes()
        except FileNotFoundError:
            raise PartGone(f"The model is damaged: {where} is missing.") from None
        require(sha256(data).hexdigest() == checksum, f"{where} fails its checksum")
        return data

    def lists(self, checksum: str) -> bool:
        """Return whether the folder's current version uses a part."""
        try:
            return checksum in self.manifest()["parts"]
        except ModelError:
            return False

    def holds(self, checksum: str) -> bool:
        """Return whether a part exists and matches its checksum."""
        try:
            return bool(self.read(checksum))
        except ModelError:
            return False

    def write(self, data: bytes) -> str:
        """Add a part, and return its checksum."""
        checksum = sha256(data).hexdigest()
        if self.holds(checksum):
            return checksum
        with self._explaining_failure(_NOT_SAVED):
            if not self.has_model() and not self.has_parts():
                _write_atomically(self.path / _MARKER, b"")
                _sync_folder(self.path)
            (self.path / _PARTS).mkdir(exist_ok=True)
            _write_atomically(self.part_path(checksum), data)
        return checksum

    def commit(self, manifest: dict[str, Any]) -> None:
        """Make `manifest` the current version, and delete the parts that it does not list."""
        manifest = {"format": FORMAT, **manifest}
        text = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1)
        with self._explaining_failure(_NOT_SAVED):
            _sync_folder(self.path / _PARTS)
            is_first = (self.path / _MARKER).exists()
            _write_atomically(self.path / (_MARKER if is_first else MANIFEST), text.encode())
            if is_first:
                (self.path / _MARKER).replace(self.path / MANIFEST)
        with self._explaining_failure(_NOT_SWEPT):
            if is_first:
                _sync_folder(self.path.parent)
            _sync_folder(self.path)
            self.sweep()

    @contextmanager
    def _explaining_failure(self, outcome: str) -> Iterator[None]:
        """Add the folder's name and the model's state to an error such as a full disk."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}. {outcome}", self.name) from error

    def sweep(self) -> None:
        """Delete the parts that the manifest does not list, and any half-written files."""
        listed = self.manifest()["parts"] if self.has_model() or self.has_lost_manifest() else []
        wanted = {f"{checksum}.npz" for checksum in listed}
        for file in self._part_files():
            if _PART_FILE.fullmatch(file.name) and file.name not in wanted:
                _with_retries(file.unlink)
        _sync_folder(self.path / _PARTS)
        for name in (MANIFEST + _UNFINISHED, _MARKER + _UNFINISHED, _MARKER):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the write lock. If the work fails, the files that it wrote are removed."""
        # Another writer may finish the first version while the folder is being listed.
        if not self.has_model() and (problem := self._why_unusable()) and not self.has_model():
            raise ModelError(
                f"{self.name} exists and is not a Ringwise model: {problem}. Choose another name."
            )
        is_new = not self.path.exists()
        with self._acquire_lock():
            try:
                yield
            finally:
                with suppress(OSError, ModelError):
                    self.sweep()
                    if not self.has_model():
                        self._clear(is_new)

    def _acquire_lock(self) -> AbstractContextManager[Any]:
        from filelock import FileLock, Timeout

        timeout = _QUIET_WAIT
        while True:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                return FileLock(self.path / _LOCK).acquire(timeout)
            except Timeout:
                _logger.warning("Waiting for another program to finish changing %s.", self.name)
                timeout = -1
            except FileNotFoundError:  # a first writer failed, and removed the folder
                continue

    def _part_files(self) -> list[Path]:
        return user_files(self.path / _PARTS)

    def _why_unusable(self) -> str | None:
        """Say why a first model cannot be saved here, or return None if it can."""
        if self.path.exists() and not self.path.is_dir():
            return "it is a file"
        others = [file for file in user_files(self.path) if file.name not in _OWN_NAMES]
        others += [file for file in self._part_files() if not _PART_FILE.fullmatch(file.name)]
        return f"it holds {others[0].relative_to(self.path)}" if others else None

    def _clear(self, remove_folder: bool) -> None:
        with suppress(FileNotFoundError):
            (self.path / _PARTS).rmdir()
        (self.path / _LOCK).unlink()
        if remove_folder:
            self.path.rmdir()


def _write_atomically(path: Path, data: bytes) -> None:
    unfinished = path.with_name(path.name + _UNFINISHED)
    unfinished.unlink(missing_ok=True)
    with unfinished.open("xb") as file:
        file.write(data)
        file.flush()
        _sync(file.fileno())
    _with_retries(lambda: unfinished.replace(path))


def _with_retries(change: Callable[[], object]) -> object:
    for pause in _PAUSES:
        with suppress(PermissionError):
            return change()
        time.sleep(pause)
    return change()


def _sync(descriptor: int) -> None:
    """Make a file's content survive a power cut."""
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # some file systems support only fsync
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _sync_folder(folder: Path) -> None:
    """Make renames and deletions survive a power cut. Windows cannot open a folder to do so."""
    if os.name == "posix" and folder.is_dir():
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                _sync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:  # some network and user-space file systems cannot either
            if error.errno not in (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOTSUP):
                raise
