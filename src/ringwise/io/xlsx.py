"""What the XML of an .xlsx file says about its cells, beyond the values that fastexcel reports.

That is number formats, merged ranges, hidden rows, errors and formulas. Element names are matched
in any namespace, which covers "Strict Open XML" too.
"""

import posixpath
import re
from dataclasses import dataclass
from functools import cache
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

#: The built-in number formats that change how a cell is read. The file does not spell them out.
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%", "46": "[h]:mm:ss", "67": "0%", "68": "0.00%"}
#: The start tag of a row or a cell, and for a cell its formula and the start of its value.
_ROW_OR_CELL = (
    r"<row\b[^>]*>|<c\b[^>]*>(?:\s*<f\b[^>]*>(?:[^<]*</f>)?)?(?:\s*<(?:v|is)\b[^>]*>[^<]*)?"
)
_HIDDEN = r"""\shidden=["'](?:1|true)"""
_MAX_COLUMNS = 16_384


@dataclass(frozen=True)
class SheetMarkup:
    """A sheet as its XML describes it.

    Attributes
    ----------
    cells : DataFrame
        One row for each cell with a value or a formula: `row` and `column` from 1, the `style`
        index, the `type` code, the stored `value` as text, and `is_formula`.
    merges : list of tuple
        The first row, first column, last row and last column of each merged range.
    """

    cells: pl.DataFrame
    merges: list[tuple[int, int, int, int]]
    hidden_rows: list[int]
    hidden_columns: list[str]


class Xlsx:
    """An open .xlsx file.

    Attributes
    ----------
    sheets : dict
        The path in the archive of each worksheet, by name. Sheets that are charts are left out.
    visible : list of str
        The worksheets that are not hidden.
    asks_for_calculation : bool
        Whether formulas are to be calculated on opening. Libraries that write formulas but cannot
        calculate them set this.
    """

    def __init__(self, archive: ZipFile, workbook_path: str) -> None:
        self._archive = archive
        folder, name = posixpath.split(workbook_path)
        self._paths: dict[str, str] = {}
        worksheets = {}
        for link in self._parse(posixpath.join(folder, "_rels", f"{name}.rels")):
            path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            kind = posixpath.basename(link.attrib["Type"])
            self._paths[kind] = path
            if kind == "worksheet":
                worksheets[link.attrib["Id"]] = path
        workbook = self._parse(workbook_path)
        self.sheets, self.visible = {}, []
        for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
            link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
            if link_id in worksheets:
                self.sheets[sheet.attrib["name"]] = worksheets[link_id]
                if sheet.get("state", "visible") == "visible":
                    self.visible.append(sheet.attrib["name"])
        self.asks_for_calculation = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in workbook.iterfind("{*}calcPr")
        )

    def number_formats(self) -> list[str]:
        """Return the number format of each style. It is empty for most built-in formats."""
        if not (content := self._read(self._paths.get("styles", ""))):
            return []
        styles = ElementTree.fromstring(content)
        formats = _BUILT_IN_FORMATS | {
            each.get("numFmtId"): each.get("formatCode", "")
            for each in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        return [formats.get(xf.get("numFmtId"), "") for xf in styles.iterfind("{*}cellXfs/{*}xf")]

    def shared_text_size(self, cells: pl.DataFrame) -> int:
        """Return about how many bytes these cells take once each has a copy of its shared text."""
        strings = self._text(self._paths.get("sharedStrings", ""))
        sizes = pl.Series([strings]).str.split("<si").explode().slice(1).str.len_bytes()
        used = cells.filter(type="s")["value"].cast(pl.UInt32, strict=False)
        return int(sizes.gather(used.filter(used < len(sizes))).cast(pl.Int64).sum())

    def markup(self, sheet: str) -> SheetMarkup:
        """Scan a sheet. Polars' regular expressions do this far faster than an XML parser."""
        xml = pl.Series("tag", [self._text(self.sheets[sheet])])
        tags = _numbered(_find_all(xml, _ROW_OR_CELL).to_frame())
        tag = pl.col("tag")
        cells = tags.filter(~pl.col("is_row"), tag.str.contains("<(?:f|v|is)")).select(
            "row",
            "column",
            style=_attribute(tag, "s").cast(pl.Int32).fill_null(0),
            type=_attribute(tag, "t").fill_null("n"),
            value=tag.str.split(">").list.last().str.strip_chars(),
            is_formula=tag.str.contains("<f", literal=True),
        )
        merges = _find_all(xml, r"<mergeCell\b[^>]*>").to_frame().select(_attribute(tag, "ref"))
        corners = tag.str.split(":").list.first(), tag.str.split(":").list.last()
        edges = (part(corner) for corner in corners for part in (_row_of, _column_of))
        columns = _find_all(xml, rf"<col\b[^>]*{_HIDDEN}[^>]*>").to_frame()
        return SheetMarkup(
            cells,
            merges.select(edge.alias(str(i)) for i, edge in enumerate(edges)).rows(),
            tags.filter("is_row").filter(tag.str.contains(_HIDDEN))["row"].to_list(),
            [column_letters(int(n)) for n in columns.select(_attribute(tag, "min"))["tag"]],
        )

    def _read(self, path: str) -> bytes:
        """Read a member, whose name may differ in letter case. A missing one is empty."""
        names = {name.lower().replace("\\", "/"): name for name in self._archive.namelist()}
        return self._archive.read(names[path.lower()]) if path.lower() in names else b""

    def _parse(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._read(path))

    def _text(self, path: str) -> str:
        """Read a member without the namespace prefixes of its elements, as in <x:row>."""
        text = self._read(path).decode()
        if prefix := re.search(r"<(\w+:)(?:worksheet|sst)\b", text[:1_000]):
            return text.replace(f"<{prefix[1]}", "<").replace(f"</{prefix[1]}", "</")
        return text


def column_letters(number: int) -> str:
    """Name a column as a spreadsheet does.

    >>> column_letters(1), column_letters(28)
    ('A', 'AB')
    """
    higher, last = divmod(number - 1, 26)
    return (column_letters(higher) if higher > 0 else "") + chr(ord("A") + last)


def _find_all(xml: pl.Series, pattern: str) -> pl.Series:
    # A Unicode word boundary would put polars on a much slower path.
    return xml.str.extract_all(pattern.replace(r"\b", r"(?-u:\b)")).explode().drop_nulls()


def _attribute(tag: pl.Expr, name: str) -> pl.Expr:
    return tag.str.extract(rf"""^[^>]*?\s{name}\s*=\s*["']([^"']*)""")


def _row_of(reference: pl.Expr) -> pl.Expr:
    return reference.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int32)


def _column_of(reference: pl.Expr) -> pl.Expr:
    letters = reference.str.strip_chars_end("0123456789")
    return letters.cast(_column_names(), strict=False).to_physical().cast(pl.Int32) + 1


@cache
def _column_names() -> pl.Enum:
    return pl.Enum([column_letters(number) for number in range(1, _MAX_COLUMNS + 1)])


def _numbered(tags: pl.DataFrame) -> pl.DataFrame:
    """Add each tag's row and column. A tag that does not state them follows the previous one."""
    is_row, reference = pl.col("is_row"), pl.col("reference")

    def continued(stated: pl.Expr, steps: pl.Expr) -> pl.Expr:
        count = steps.cum_sum().cast(pl.Int32)
        return count + (stated - count).forward_fill().fill_null(0)

    return tags.with_columns(
        is_row=pl.col("tag").str.starts_with("<row"),
        reference=_attribute(pl.col("tag"), "r").str.to_uppercase(),
    ).with_columns(
        row=continued(_row_of(reference), is_row),
        column=continued(pl.when(is_row).then(0).otherwise(_column_of(reference)), ~is_row),
    )
