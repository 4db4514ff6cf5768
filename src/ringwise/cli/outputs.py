"""Checks of output paths, made before a command does any work."""

from collections.abc import Sequence
from pathlib import Path

from ringwise._files import check_writable, user_files
from ringwise.exceptions import InputError


def check_report(path: Path | None) -> None:
    """Refuse a path that a report cannot be written to.

    The name must end in .html, so that a data file named by mistake is not overwritten.
    """
    if path is None:
        return
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a file whose name ends in .html, which {path} is not.")
    check_writable(path)


def check_table(path: Path | None, files: Sequence[str]) -> None:
    """Refuse a path that a table cannot be written to, or that is one of the input `files`."""
    from ringwise.io.writing import check_output

    if path is None:
        return
    if path.is_file() and any(Path(file).exists() and path.samefile(file) for file in files):
        raise InputError(f"{path} is the input too, which would be lost. Name another output.")
    check_output(path)


def own_folder(folder: Path, command: str) -> None:
    """Create the output folder of `command`, and mark it as that command's.

    An existing folder is refused if it holds files and has no such mark.
    """
    mark = folder / f".ringwise-{command.replace(' ', '-')}"
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder.")
    if not mark.exists() and (others := user_files(folder)):
        raise InputError(
            f"{folder} holds files that 'ringwise {command}' did not write, such as "
            f"{others[0].name}. Name a new or empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    mark.touch()
