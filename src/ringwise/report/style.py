"""The style of plots, and the escaping of users' text in them."""

import re
import unicodedata
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from ringwise._text import safe

INK, GREY, ALARM = "#1d2733", "#8a94a0", "#c62828"
#: Okabe and Ito's colours, which colour-blind readers can tell apart, and three more.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#5d3a9b", "#8c6d31", "#b5bd22", "#44546a"),
)
_MARKERS = "os^Dv<P>X"

#: Text stays text in the SVG, so the browser finds a font for any script.
RC: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 9),
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "grid.color": "#e4e8ec",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
}


def label(value: object, width: int = 24) -> str:
    """Make a user's text safe to hand to Matplotlib, cutting out the middle if it is long.

    >>> label("sales-2026-january-final", width=12)
    'sales…-final'
    """
    text = safe(value)
    if len(text) > width:
        text = f"{text[: (width - 1) // 2]}…{text[-(width // 2) :]}"
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def line_style(position: int) -> dict[str, Any]:
    """Return `plot`'s keywords for the nth line. Markers keep lines apart on grey paper."""
    colour = COLOURS[position and 1 + (position - 1) % (len(COLOURS) - 1)]  # 0 is never reused
    return {"color": colour, "marker": _MARKERS[position % len(_MARKERS)]}


def span(names: Sequence[str]) -> str:
    """Name a sequence by its first and last item, as in "jan to mar"."""
    return " to ".join(dict.fromkeys([names[0], names[-1]]))


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def as_percent(axis: Axis) -> None:
    """Show proportions as percentages, on round ticks with grid lines."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
    axis.grid(True)


def inches(ax: Axes) -> tuple[float, float]:
    """Return the width and height of `ax`, before the figure's layout adjusts them."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def without_stem(names: Sequence[str]) -> tuple[str, list[str]]:
    """Split off the prefix that long names share.

    >>> without_stem(["sales-north-9", "sales-north-10"]), without_stem(["2026-01", "2026-02"])
    (('sales-north-', ['9', '10']), ('', ['2026-01', '2026-02']))
    """
    shared = commonprefix([name[:-1] for name in names])  # noqa: RUF071  (these are not paths)
    stem = re.sub(r"[^\W_]*\Z", "", shared)
    if len(names) < 2 or max(map(len, names)) <= 10:
        stem = ""
    return stem, [name.removeprefix(stem) for name in names]


def name_ticks(ax: Axes, names: Sequence[object], share: float = 1.0) -> None:
    """Put names at x = 0, 1, ...: as many as there is room for, slanted unless they are short.

    `share` is how much of its width the plot will keep.
    """
    stem, endings = without_stem([str(name) for name in names])
    if stem:
        ax.set_xlabel(f"{label(stem, 40)}…")
    labels = [label(name, 18) for name in endings]
    room = share * inches(ax)[0]
    level = 0.08 * max(map(_columns, labels)) + 0.1  # the inches that a level name takes
    slanted = level > 0.4 and level * min(len(labels), 12) > room
    pitch = level if not slanted else 0.22 if len(labels) <= 40 else 0.4
    step = int(np.ceil(len(labels) * pitch / room))
    places = range((len(labels) - 1) % step, len(labels), step)  # the newest is always named
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, labels[places.start :: step], **(slant if slanted else {}))


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
