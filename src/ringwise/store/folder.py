"""The files of a model folder: parts named by their checksums, and a manifest that lists them.

Parts never change. A writer adds new ones, replaces the manifest in one step, and only then
deletes the rest. So a reader needs no lock: it sees one version, or notices that it is gone.

Only a manifest says which parts may be deleted. A first writer has none, so it sets up a marker
that later becomes the manifest. Parts with neither are a model that has lost its manifest.
"""

import errno
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ringwise.exceptions import ModelError, require

FORMAT = 3
MANIFEST = "ringwise.json"

_LOCK = "ringwise.lock"
_MARKER = "ringwise.first"
_PARTS = "parts"
_UNFINISHED = ".unfinished"
_CHECKSUM = re.compile(r"[0-9a-f]{64}")
_PART_FILE = re.compile(r"[0-9a-f]{64}\.npz(\.unfinished)?")
#: `lost+found` is all that a fresh mount holds.
_OWN_NAMES = {_LOCK, _MARKER, _MARKER + _UNFINISHED, MANIFEST + _UNFINISHED, _PARTS, "lost+found"}
#: Seconds between tries to replace or delete a file that a reader has open, which Windows refuses.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 3) if os.name == "nt" else ()


class PartGone(ModelError):
    """A part's file is not there. A writer may have replaced the version that had it."""


class NewerFormat(ModelError):
    """The folder comes from a later release."""


def _checksum(manifest: dict[str, Any]) -> str:
    return sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


class Folder:
    """A place that holds a model, or may come to."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self.path = Path(path).expanduser().absolute()

    def has_model(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def has_parts(self) -> bool:
        return any(_PART_FILE.fullmatch(file.name) for file in self._part_files())

    def has_lost_manifest(self) -> bool:
        # In this order, because a first writer goes from marker to manifest.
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
            raise PartGone(
                f"The model is damaged, or was changed or moved since it was loaded: {where} is "
                "missing."
            ) from None
        require(sha256(data).hexdigest() == checksum, f"{where} fails its checksum")
        return data

    def holds(self, checksum: str) -> bool:
        """Tell whether a part is there, and whole."""
        try:
            return bool(self.read(checksum))
        except ModelError:
            return False

    def write(self, data: bytes) -> str:
        """Add a part, and return its checksum."""
        checksum = sha256(data).hexdigest()
        if not self.holds(checksum):
            if not self.has_model() and not self.has_parts():
                _write_whole(self.path / _MARKER, b"")
                _flush_names(self.path)
            (self.path / _PARTS).mkdir(exist_ok=True)
            _write_whole(self.part_path(checksum), data)
        return checksum

    def commit(self, manifest: dict[str, Any]) -> None:
        """Make `manifest` the current version, and delete the parts that it does not list."""
        manifest = {"format": FORMAT, **manifest}
        text = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1)
        _flush_names(self.path / _PARTS)
        if (self.path / _MARKER).exists():
            _write_whole(self.path / _MARKER, text.encode())
            (self.path / _MARKER).replace(self.path / MANIFEST)
            _flush_names(self.path.parent)
        else:
            _write_whole(self.path / MANIFEST, text.encode())
        _flush_names(self.path)
        self.sweep()

    def sweep(self) -> None:
        """Delete what interrupted writers and earlier versions left. Other files stay."""
        listed = self.manifest()["parts"] if self.has_model() or self.has_lost_manifest() else []
        wanted = {f"{checksum}.npz" for checksum in listed}
        for file in self._part_files():
            if _PART_FILE.fullmatch(file.name) and file.name not in wanted:
                _patiently(file.unlink)
        _flush_names(self.path / _PARTS)
        for name in (MANIFEST + _UNFINISHED, _MARKER + _UNFINISHED, _MARKER):
            (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other writers. If the work fails, what it wrote is removed again."""
        if not self.has_model() and not self._is_ours() and not self.has_model():
            raise ModelError(
                f"{self.name} exists and is not a Ringwise model. Choose another name."
            )
        is_new = not self.path.exists()
        with self._acquired():
            try:
                yield
            finally:
                with suppress(OSError, ModelError):
                    self.sweep()
                    if not self.has_model():
                        self._clear(is_new)

    def _acquired(self) -> AbstractContextManager[Any]:
        from filelock import FileLock

        while True:
            self.path.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # a first writer failed, and took the folder away
                return FileLock(self.path / _LOCK).acquire()

    def _part_files(self) -> list[Path]:
        return list((self.path / _PARTS).iterdir()) if (self.path / _PARTS).is_dir() else []

    def _is_ours(self) -> bool:
        """Tell whether there is nothing here but a model's own files."""
        if not self.path.is_dir():
            return not self.path.exists()
        names = {file.name for file in self.path.iterdir()}
        ours = names <= _OWN_NAMES
        return ours and all(_PART_FILE.fullmatch(file.name) for file in self._part_files())

    def _clear(self, whole: bool) -> None:
        with suppress(FileNotFoundError):
            (self.path / _PARTS).rmdir()
        (self.path / _LOCK).unlink()
        if whole:
            self.path.rmdir()


def _write_whole(path: Path, data: bytes) -> None:
    unfinished = path.with_name(path.name + _UNFINISHED)
    unfinished.unlink(missing_ok=True)
    with unfinished.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    _patiently(lambda: unfinished.replace(path))


def _patiently(change: Callable[[], object]) -> object:
    for pause in _PAUSES:
        with suppress(PermissionError):
            return change()
        time.sleep(pause)
    return change()


def _flush_names(folder: Path) -> None:
    """Make renames and deletions outlast a power cut. Windows cannot open a folder to do so."""
    if os.name == "posix" and folder.is_dir():
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:  # some network and user-space file systems cannot either
            if error.errno not in (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOTSUP):
                raise
