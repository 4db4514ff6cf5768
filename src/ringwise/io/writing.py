"""Writing predictions as CSV, Parquet or Excel, a frame at a time."""

import gzip
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from ringwise._files import check_writable
from ringwise.exceptions import InputError

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CELL = 32_767

_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_HARMLESS = r"^([=+\-@]|[+-]([0-9][0-9.,]*|\.[0-9]+)([eE][+-]?[0-9]+)?)$"
_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")


def check_output(path: Path) -> None:
    """Refuse a path that `write_table` could not write to, before any work is done."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the output.")
    if not path.name.lower().endswith(_ENDINGS) and not _is_stream(path):
        raise InputError(f"The name {path.name!r} must end in one of {', '.join(_ENDINGS)}.")
    check_writable(path)


def write_table(
    frames: Iterable[pl.DataFrame],
    path: Path,
    *,
    exact: bool = False,
    metadata: dict[str, str] | None = None,
) -> int:
    """Write frames as one file, which appears only when it is complete. Return the row count.

    Only Parquet files keep the `metadata`.
    """
    name, heights = path.name.lower(), []

    def measured(frame: pl.DataFrame) -> pl.DataFrame:
        heights.append(frame.height)
        return frame

    frames = map(measured, frames)
    with _replacing(path) as draft, _unwrapping_disk_errors():
        if name.endswith(".parquet"):
            _write_parquet(frames, draft, metadata)
        elif name.endswith(".xlsx"):
            _write_excel(frames, draft)
        else:
            separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
            with draft.open("wb") as file:
                # gzip stores the name of the unpacked file, which must not be the draft's name.
                packs = name.endswith(".gz")
                packed = gzip.GzipFile(path.name[:-3], "wb", 6, file, mtime=0) if packs else None
                with packed or nullcontext(file) as out:
                    out.writelines(csv_blocks(frames, separator=separator, exact=exact))
    return sum(heights)


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    if _is_stream(path):  # a pipe or a device must be written to, not replaced
        yield path
        return
    name, path = str(path), path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        if error.filename and not str(error.filename).startswith(str(draft)):
            raise  # it is about another file, such as an input
        reason = (error.strerror or str(error)).rstrip(".")
        raise OSError(error.errno, f"{reason}. The output was not written", name) from error
    finally:
        draft.unlink(missing_ok=True)


def csv_blocks(
    frames: Iterable[pl.DataFrame],
    *,
    separator: str = ",",
    exact: bool = False,
    shown: Callable[[pl.Series], pl.Series] | None = None,
) -> Iterator[bytes]:
    """Yield CSV in UTF-8. Unless `exact`, text that a spreadsheet would run gets an apostrophe.

    `shown` is applied last to all text, including the header.

    >>> b"".join(csv_blocks([pl.DataFrame({"label": ["=1+1", "-", "-2.5"]})]))
    b"label\\n'=1+1\\n-\\n-2.5\\n"
    """
    for position, frame in enumerate(frames):
        header = [] if position else [pl.DataFrame([pl.Series(n, [n]) for n in frame.columns])]
        for rows in (*header, _booleans_as_text(frame)):
            for change in filter(None, (None if exact else _escape_formulas, shown)):
                rows = _map_text(rows, change)
            yield rows.write_csv(include_header=False, separator=separator).encode()


def _map_text(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    # The name is removed first, because polars treats a name like "^x$" as a pattern.
    return pl.DataFrame({c.name: change(c.alias("")) if c.dtype == pl.String else c for c in frame})


def _booleans_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Write Booleans as True and False, which matches the class names in the header."""
    return pl.DataFrame(
        {
            c.name: c.alias("").cast(pl.String).str.to_titlecase() if c.dtype == pl.Boolean else c
            for c in frame
        }
    )


def _escape_formulas(text: pl.Series) -> pl.Series:
    risky = text.str.contains(_FORMULA)
    if not risky.any():
        return text
    risky = (risky & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name)


def _write_parquet(
    frames: Iterable[pl.DataFrame], path: Path, metadata: dict[str, str] | None
) -> None:
    """Write one temporary file per frame and join them, because polars cannot append."""
    with TemporaryDirectory(dir=path.parent, prefix=".ringwise-") as folder:
        parts = []
        for position, frame in enumerate(frames):
            parts.append(Path(folder, f"{position}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(
            path, metadata=metadata
        )


def _write_excel(frames: Iterable[pl.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook

    settings = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "remove_timezone": True,
        "nan_inf_to_errors": True,
    }
    # XlsxWriter keeps each sheet in a temporary file, which it would leave behind on failure.
    with (
        TemporaryDirectory(prefix="ringwise-") as folder,
        Workbook(content := BytesIO(), settings | {"tmpdir": folder}) as book,
    ):
        sheet = book.add_worksheet("predictions")
        sheet.add_write_handler(str, _write_text)
        sheet.add_write_handler(int, _write_long_number)
        sheet.add_write_handler(Decimal, _write_long_number)
        sheet.freeze_panes(1, 0)
        row = 1
        for frame in frames:
            if row + frame.height > EXCEL_ROWS or frame.width > EXCEL_COLUMNS:
                raise InputError(
                    f"A sheet holds {EXCEL_ROWS:,} rows of {EXCEL_COLUMNS:,} columns at most. "
                    "Write a .csv or .parquet file instead."
                )
            if row == 1:
                sheet.set_column(0, frame.width - 1, 18)
                sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
            for values in frame.iter_rows():
                sheet.write_row(row, 0, values)
                row += 1
    path.write_bytes(content.getbuffer())


@contextmanager
def _unwrapping_disk_errors() -> Iterator[None]:
    """Raise the `OSError`, such as a full disk, that XlsxWriter or polars wraps in its own."""
    try:
        yield
    except Exception as error:
        if error.args and isinstance(error.args[0], OSError):
            raise error.args[0] from None
        code = re.search(r"\(os error (\d+)\)", str(error))
        if code and isinstance(error, pl.exceptions.PolarsError):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise


def _write_long_number(sheet: Any, row: int, column: int, number: Any, style: Any = None) -> Any:
    """Write as text a number that has more digits than the 15 that a sheet keeps."""
    is_long = abs(number) >= 10**15
    return sheet.write_string(row, column, str(number), style) if is_long else None


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Write text as text. By default, XlsxWriter turns some strings into formulas or links."""
    if len(text) > EXCEL_CELL:
        raise InputError(f"Row {row + 1} has text longer than a sheet's {EXCEL_CELL:,} characters.")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would not escape this
        return sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    return sheet.write_string(row, column, text, style)
