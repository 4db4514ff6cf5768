"""A self-contained HTML page, built block by block."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ringwise import __version__
from ringwise._text import Ranged, safe
from ringwise.report import svg

if TYPE_CHECKING:
    from ringwise.experiments.claims import Claim
    from ringwise.metrics.base import Metric

_TEMPLATES = Environment(
    loader=PackageLoader("ringwise.report"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else safe(value),
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["ranged"] = lambda value: isinstance(value, Ranged)


class Figures(str):
    """Text that a table aligns to the right like a number, such as "81.2%" or "3 / 1 / 6"."""


def percent(share: float | None, digits: int = 1) -> Figures:
    """Format a proportion as a percentage.

    >>> percent(0.8123), percent(None)
    ('81.2%', '-')
    """
    return Figures("-" if share is None or share != share else f"{share:.{digits}%}")


def capital(title: str) -> str:
    """Begin a title with a capital, and leave the rest as it is."""
    return title[:1].upper() + title[1:]


def measure_cells(measures: Mapping[str, "Metric"], line: Mapping[str, Any]) -> list[Figures]:
    """Format a line's scores, in the order of `measures`."""
    return [Figures(each.spell(line[name])) for name, each in measures.items()]


def _cell(value: Any, digits: int) -> str | Ranged:
    if value is None or value != value:
        return "-"
    if isinstance(value, Integral):
        return Figures(f"{value:,}")
    return Figures(f"{value:.{digits}f}") if isinstance(value, Real) else value


class Page:
    """Collects blocks in order. All text is escaped.

    A plot is a function that draws on the axes that it is given, and may be called more than once.
    It must pass users' text through `style.label`. Its legend is moved below the plot. A model's
    `fingerprint` is shown at the foot of the page, and of every printed sheet.
    """

    def __init__(self, title: str, summary: str = "", *, fingerprint: str = "") -> None:
        self._title, self._summary, self._fingerprint = title, summary, fingerprint
        self._blocks: list[dict[str, Any]] = []
        self._named: dict[str, tuple[Mapping[str, svg.Draw], float]] = {}

    def _add(self, kind: str, **parts: Any) -> None:
        self._blocks.append({"kind": kind, **parts})

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def subheading(self, text: str) -> None:
        self._add("subheading", text=text)

    def contents(self) -> None:
        """Add a numbered list of links to all headings, and number those headings."""
        self._add("contents")

    def lead(self, text: str) -> None:
        """Add a paragraph in large type."""
        self._add("lead", text=text)

    def details(self, details: Mapping[str, Any]) -> None:
        """Add a list of names, each with its value beside it."""
        self._add("details", details=details)

    def text(self, text: str) -> None:
        self._add("text", text=text)

    def warning(self, text: str) -> None:
        self._add("warning", text=text)

    def items(self, texts: Iterable[str]) -> None:
        self._add("items", texts=list(texts))

    def code(self, *lines: str) -> None:
        self._add("code", lines=lines)

    def facts(self, facts: Mapping[str, Any]) -> None:
        """Add a row of headline figures, each under its name."""
        self._add("facts", facts={name: _cell(value, 3) for name, value in facts.items()})

    def claims(self, claims: Iterable["Claim"]) -> None:
        self._add("claims", claims=list(claims))

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[Any]],
        caption: str = "",
        *,
        digits: int = 3,
        bold: Collection[tuple[int, int]] = (),
    ) -> None:
        """Add a table, which scrolls sideways on a phone. `bold` holds (row, column) pairs."""
        cells = [[_cell(value, digits) for value in row] for row in rows]
        columns = ([row[at] for row in cells] for at in range(len(header)))
        right = [
            any(isinstance(c, Figures | Ranged) for c in own) or set(own) == {"-"}
            for own in columns
        ]
        self._add("table", header=header, rows=cells, right=right, bold=bold, caption=caption)

    def chart(self, draw: svg.Draw, caption: str, *, height: float = 3.0, name: str = "") -> None:
        """Add a plot as wide as the page, drawn a second time for phones. `height` is in inches."""
        salt = str(len(self._blocks))
        wide, keys = svg.inline(draw, (svg.WIDE, height), f"{salt} wide")
        narrow, _ = svg.inline(draw, (svg.NARROW, height), f"{salt} narrow")
        self._add("chart", wide=wide, narrow=narrow, keys=self._legend(keys), caption=caption)
        self._named[name] = ({"": draw}, height)

    def panels(
        self,
        draws: Mapping[str, svg.Draw],
        caption: str | Sequence[str],
        *,
        height: float = 2.7,
        name: str = "",
    ) -> None:
        """Add small titled plots with one legend: two to a row, or one on a phone.

        There is one `caption` for all the plots, or one for each.
        """
        pictures, keys = [], svg.Keys()
        for position, (title, draw) in enumerate(draws.items()):
            salt = f"{len(self._blocks)} {position}"
            picture, own = svg.inline(draw, (svg.NARROW, height), salt, title)
            pictures.append(picture)
            keys |= own
        shared, each = (caption, [""] * len(draws)) if isinstance(caption, str) else ("", caption)
        panels = list(zip(draws, pictures, each, strict=True))
        self._add("panels", panels=panels, keys=self._legend(keys), caption=shared)
        self._named[name] = (draws, height)

    def _legend(self, keys: svg.Keys) -> dict[str, Markup]:
        return {
            name: svg.swatch(handle, f"{len(self._blocks)} key {position}")
            for position, (name, handle) in enumerate(keys.items())
        }

    def html(self) -> str:
        return _TEMPLATES.get_template("page.html").render(
            title=self._title,
            summary=self._summary,
            blocks=self._blocks,
            version=__version__,
            fingerprint=self._fingerprint,
            digits=re.sub("[^0-9a-f]", "", self._fingerprint)[:12],
        )

    def write(self, path: str | Path) -> None:
        Path(path).write_text(self.html(), encoding="utf-8")

    def write_figures(self, folder: Path) -> None:
        """Write each plot that was given a `name` as NAME.svg."""
        for name, (draws, height) in self._named.items():
            if name and draws:
                (folder / f"{name}.svg").write_text(svg.standalone(draws, height), encoding="utf-8")
