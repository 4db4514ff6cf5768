"""Checking, before any work is done, the places that reports and tables are written to."""

from collections.abc import Sequence
from pathlib import Path

from ringwise.exceptions import InputError


def check_report(path: Path | None) -> None:
    """Refuse a place where a report cannot go. The ending guards a data file named by mistake."""
    if path is None:
        return
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a file whose name ends in .html, which {path} is not.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")


def check_table(path: Path | None, files: Sequence[str]) -> None:
    """Refuse a place where a table cannot go, or where it would replace one of `files`."""
    from ringwise.io.writing import check_output

    if path is None:
        return
    check_output(path)
    if path.is_file() and any(Path(file).exists() and path.samefile(file) for file in files):
        raise InputError(f"{path} is the input too, which would be lost. Name another output.")


def own_folder(folder: Path, command: str) -> None:
    """Make and mark a folder for `command` to fill, unless it holds someone else's files."""
    mark = folder / f".ringwise-{command.replace(' ', '-')}"
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder.")
    if folder.exists() and not mark.exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} holds files that 'ringwise {command}' did not write. Name a new or empty "
            "folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    mark.touch()
