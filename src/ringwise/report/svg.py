"""From functions that draw on axes to SVG."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ringwise.report.style import RC, label

Draw = Callable[[Axes], object]
#: A legend's entries: the artist that stands for each name.
Keys = dict[str, Any]

#: Widths in inches at which 9-point text stays legible in a page's column, and on a phone.
WIDE, NARROW = 8.0, 3.9


@contextmanager
def _styled(salt: str) -> Iterator[None]:
    """`salt` keeps the ids in one picture apart from those of the others in its page."""
    with style.context(["default", {**RC, "svg.hashsalt": salt}]), warnings.catch_warnings():
        # The browser draws the text, so a glyph that Matplotlib's font lacks does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _markup(figure: Figure) -> Markup:
    out = io.StringIO()
    nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(out, format="svg", dpi=200, metadata=nothing)
    text = out.getvalue()
    # Remove the ids of groups, which would repeat in a page.
    # Matplotlib has escaped each "<" in users' text.
    text = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])
    return Markup(re.sub(r"\s*\n\s*", "\n", text))


def _draw(draw: Draw, ax: Axes, title: str) -> Keys:
    """Draw a plot and return its legend's entries. The page shows those below the plot."""
    draw(ax)
    if title:
        ax.set_title(label(title, 44))
    legend = ax.get_legend()
    if legend is None:
        return {}
    legend.remove()
    keys = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text(): handle for text, handle in keys}


def inline(
    draw: Draw, size: tuple[float, float], salt: str, title: str = ""
) -> tuple[Markup, Keys]:
    """Return one plot as an element for a page, and its legend's entries."""
    with _styled(salt):
        figure = Figure(size, layout="constrained")
        keys = _draw(draw, figure.subplots(), title)
        return _markup(figure), keys


def _sample(handle: Any) -> Line2D:
    """Return a free-standing line that looks like a legend's line or patch."""
    x, y = [0.05, 0.5, 0.95], [0.5] * 3
    if not isinstance(handle, Line2D):
        return Line2D(x, y, color=handle.get_facecolor(), linewidth=8, solid_capstyle="butt")
    looks = ("color", "linestyle", "linewidth", "marker", "markersize", "markerfacecolor", "alpha")
    return Line2D(x, y, markevery=[1], **{name: getattr(handle, f"get_{name}")() for name in looks})


def swatch(handle: Any, salt: str) -> Markup:
    """Return the small picture that goes before a name in a page's legend."""
    with _styled(salt):
        figure = Figure((0.3, 0.15))
        figure.add_artist(_sample(handle))
        return _markup(figure)


def standalone(draws: Mapping[str, Draw], height: float) -> str:
    """Return an SVG file of titled plots, two to a row, over one legend."""
    with _styled("ringwise"):
        n_columns, n_rows = min(2, len(draws)), (len(draws) + 1) // 2
        figure, keys = Figure((WIDE, n_rows * height + 0.4), layout="constrained"), Keys()
        for position, (title, draw) in enumerate(draws.items(), 1):
            keys |= _draw(draw, figure.add_subplot(n_rows, n_columns, position), title)
        if keys:
            across = max(1, int(WIDE / (0.65 + 0.07 * max(map(len, keys)))))
            samples = [_sample(handle) for handle in keys.values()]
            for sample in samples:
                sample.set_markevery(None)
            place: Any = "outside lower center"
            figure.legend(samples, list(keys), loc=place, ncols=across)
        return str(_markup(figure))
