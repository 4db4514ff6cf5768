"""Checks of files and folders that several packages need."""

import os
from pathlib import Path

from ringwise.exceptions import InputError

#: Files that file managers, version control and fresh mounts put into a folder unasked.
_SYSTEM_NAMES = {".ds_store", ".directory", ".gitkeep", "desktop.ini", "lost+found", "thumbs.db"}
#: macOS keeps a file's attributes in "._name", and Office marks an open file with "~$name".
_SYSTEM_PREFIXES = ("._", "~$")


def is_system_file(path: Path) -> bool:
    """Return whether a file was left by the system or a file manager, such as .DS_Store."""
    return path.name.lower() in _SYSTEM_NAMES or path.name.startswith(_SYSTEM_PREFIXES)


def user_files(folder: Path) -> list[Path]:
    """List a folder without its system files. A folder that does not exist is empty."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [entry for entry in entries if not is_system_file(entry)]


def check_writable(path: Path) -> None:
    """Refuse an output file that could not be created or replaced. Nothing is changed."""
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.exists() and not path.is_file():  # a pipe or a device
        return
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"{path} cannot be written, because its folder is read-only.")
    try:
        if path.exists():
            path.open("r+b").close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be replaced: {error.strerror}. If it is open in Excel or another "
            "program, close it. Otherwise name another output."
        ) from None
