"""Opening a file or standard input, in any format, gzipped or not."""

import gzip
import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedReader, RawIOBase, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO, cast

from ringwise.exceptions import InputError, near_match
from ringwise.io.arff import read_arff
from ringwise.io.delimited import read_delimited
from ringwise.io.formats import read_libsvm, read_parquet
from ringwise.io.grid import Grids, table_of
from ringwise.io.options import FileOptions
from ringwise.io.raw import FREE_BYTES, MAX_PACKING, RawTable
from ringwise.io.workbooks import read_workbook

Reader = Callable[[str, Any, FileOptions], RawTable | Grids]

#: Each format's reader, its endings, and a pattern for the start of its content.
_FORMATS: list[tuple[Reader, tuple[str, ...], bytes]] = [
    (read_parquet, (".parquet", ".pq"), rb"PAR1[\x00-\x1f]"),
    (read_workbook, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    (read_arff, (".arff",), rb"(?i)\s*(%[^\n]*\n\s*)*@relation\s"),
    (read_libsvm, (".libsvm", ".svm", ".svmlight"), rb"(#[^\n]*\n)*[-+.\d]+ +(qid|\d+):[-+.\d]"),
    (read_delimited, (".csv", ".tsv", ".tab"), rb""),
]
_BINARY = (read_parquet, read_workbook)
_ENDINGS = {ending: reader for reader, endings, _ in _FORMATS for ending in endings}
_PEEK = 65_536


def batch_name(path: str | Path) -> str:
    """Name a batch after its file, without the extension.

    >>> batch_name("data/sales.2026.01.csv.gz")
    'sales.2026.01'
    """
    if str(path) == "-":
        return "stdin"
    name = _without_gz(path)
    return name.stem if name.suffix.lower() in (*_ENDINGS, ".txt") else name.name


def _without_gz(path: str | Path) -> Path:
    path = Path(path)
    return Path(path.stem) if path.suffix.lower() == ".gz" else path


def check_files(paths: Sequence[str | Path]) -> None:
    """Check that all files exist, before any of them is read."""
    if not paths:
        raise InputError("Name at least one file, or - for standard input.")
    for path in paths:
        _check_exists(path)


def _check_exists(path: str | Path) -> None:
    location = Path(path)
    if str(path) != "-" and location.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it, as in {location / '*.csv'}.")
    if str(path) != "-" and not location.exists():
        beside = (entry.name for entry in location.parent.glob("*"))
        raise InputError(f"There is no file {path}.{near_match(location.name, beside)}")
    if location.name.startswith("~$") and location.suffix.lower().startswith(".xls"):
        raise InputError(
            f"{path} is not a workbook, but Excel's lock file for one that is open. Close the "
            "workbook in Excel, or leave this file out."
        )


@contextmanager
def open_table(
    path: str | Path, options: FileOptions, *, every_line: bool = False
) -> Iterator[RawTable]:
    """Open a file, or standard input for "-". Read its pieces before the context ends.

    Lines that look like notes, totals or a repeated header are skipped, with a remark. Pass
    `every_line` for a list of ids, where no line below the first may be lost: all lines are then
    rows, and short ones are padded with blanks.
    """
    _check_exists(path)
    file = "standard input" if str(path) == "-" else str(path)
    with ExitStack() as stack:
        try:
            stream: Any = sys.stdin.buffer if str(path) == "-" else _open(path, stack)
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = BufferedReader(_Unpacked(file, stream), _PEEK)
            if not (start := stream.peek(_PEEK)):
                raise InputError(f"{file} is empty.")
            reader = _reader_for(path, start)
            if reader not in _BINARY:
                stream = _as_text(stream, options.encoding)
                stack.callback(stream.detach)  # or it would close standard input
            opened = reader(file, stream, options)
            yield table_of(opened, options, every_line) if isinstance(opened, Grids) else opened
        except UnicodeError:
            raise InputError(
                f"{file} is not {options.encoding or 'UTF-8'} text. Name its encoding with "
                "--encoding, such as cp1252 or utf-16."
            ) from None


def _open(path: str | Path, stack: ExitStack) -> Any:
    try:
        return stack.enter_context(Path(path).open("rb", buffering=_PEEK))
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None


def _reader_for(path: str | Path, start: bytes) -> Reader:
    by_content = next(
        reader for reader, _, sign in _FORMATS if re.match(sign, start.removeprefix(BOM_UTF8))
    )
    if by_content in _BINARY:
        return by_content
    return _ENDINGS.get(_without_gz(path).suffix.lower(), by_content)


def _as_text(stream: Any, encoding: str | None) -> TextIOWrapper:
    is_utf8 = encoding is None or encoding.lower() in ("utf-8", "utf8")
    try:
        return TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a known encoding of text.") from None


class _Counted:
    """Counts the bytes read from a stream, because a pipe cannot report its position."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.count = 0

    def read(self, size: int) -> bytes:
        content = self._stream.read(size)
        self.count += len(content)
        return content


class _Unpacked(RawIOBase):
    """The content of a gzip stream. Reading fails if it expands far more than real tables do."""

    def __init__(self, file: str, stream: Any) -> None:
        self._file = file
        self._packed = _Counted(stream)
        self._content = gzip.GzipFile(fileobj=cast(BinaryIO, self._packed), mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._content.readinto(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(f"{self._file} is a damaged or unfinished gzip file.") from None
        if self._content.tell() > max(FREE_BYTES, MAX_PACKING * self._packed.count):
            raise InputError(
                f"{self._file} unpacks to more than {MAX_PACKING} times its size, which is the "
                "limit. If it really is a table, unpack it first."
            )
        return size
