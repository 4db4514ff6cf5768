"""Printing tables of scores, and the --positive option."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from cyclopts import Parameter

from ringwise.cli.printing import Figure, print_table, say

Positive = Annotated[
    str | None,
    Parameter(help="The class of interest. By default the rarer of two.", metavar="CLASS"),
]


def print_measures(
    lines: Sequence[Mapping[str, Any]],
    before: Sequence[str],
    positive: Any = None,
    *,
    after: Sequence[str] = (),
    titles: Mapping[str, str] | None = None,
) -> None:
    """Print a table of all scores in `lines`, and name the class that they refer to."""
    from ringwise.metrics.base import in_order
    from ringwise.metrics.classification import CLASSIFICATION_METRICS
    from ringwise.metrics.regression import EXPOSURE_METRICS
    from ringwise.tables.cells import as_text

    known = CLASSIFICATION_METRICS | EXPOSURE_METRICS
    measures = {name: known[name] for name in known if any(name in line for line in lines)}
    names = [*before, *in_order(measures), *after]
    titles = {name: each.brief for name, each in measures.items()} | dict(titles or {})
    if positive is not None:
        say(f"AUC, average precision (AP) and lift in the top tenth are for {as_text(positive)!r}.")

    def cell(name: str, value: Any) -> Any:
        is_amount = name in measures and not measures[name].is_bounded
        return Figure(measures[name].spell(value)) if is_amount else value

    header = [titles.get(name, name) for name in names]
    print_table(header, ([cell(name, line.get(name)) for name in names] for line in lines))
