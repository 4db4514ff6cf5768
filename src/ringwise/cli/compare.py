"""ringwise compare"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.options import READING, Files, Json, Reading, Scheduler, Target
from ringwise.cli.printing import print_json, print_table, progress, say
from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.evaluation.comparison import Comparison


def compare(
    *files: Files,
    target: Target = None,
    method: list[str] | None = None,
    against: str | None = None,
    folds: int = 10,
    repeats: int = 3,
    train_share: float = 1.0,
    seed: int = 0,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    reading: Reading = READING,
) -> None:
    """Cross-validate methods on small tables, each file on its own.

    Rows are shuffled. For rows that arrive in time order, use backtest.

    Parameters
    ----------
    method
        Run only this method; may be repeated. One of adaptive, dbnne, bagging, adaboost, seeds,
        best-network, network, random-forest and logistic.
    against
        The method that the others are tested against. By default, the first.
    folds
        Folds in one run of cross-validation.
    repeats
        Runs of cross-validation, each with new folds.
    train_share
        Learn from only this share of the training rows, up to 1.
    seed
        Decides the folds and seeds the methods.
    output
        Also write a report to this HTML file.
    """
    from ringwise.evaluation import comparison
    from ringwise.evaluation.methods import resolve_methods
    from ringwise.tables.estimator import check_choice

    methods = resolve_methods(method)
    against = next(iter(methods)) if against is None else against
    check_choice("--against", against, methods)
    tables = _read(files, target, reading)
    with cluster(scheduler), progress("Cross-validating") as advance:
        result = comparison.compare(
            tables,
            methods=methods,
            folds=folds,
            repeats=repeats,
            train_share=train_share,
            random_state=seed,
            progress=lambda done, total: advance(total=total),
        )
    if as_json:
        print_json(_as_data(result, against))
    else:
        _print(result, against)
