"""ringwise compare"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import tell_left_out
from ringwise.cli.options import READING, Files, Json, Reading, Scheduler, Target
from ringwise.cli.outputs import check_report
from ringwise.cli.printing import note, print_json, print_table, progress, say
from ringwise.exceptions import InputError

if TYPE_CHECKING:
    from ringwise.evaluation.comparison import Comparison
    from ringwise.io.options import ReadOptions


def compare(
    *files: Files,
    target: Target = None,
    method: list[str] | None = None,
    against: str | None = None,
    folds: int = 10,
    repeats: int = 3,
    train_share: float = 1.0,
    seed: int = 0,
    jobs: int = -1,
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
        The number of cross-validation folds.
    repeats
        How often to repeat the cross-validation, each time with new folds.
    train_share
        Learn from only this share of the training rows, up to 1.
    seed
        The random seed, for the folds and the methods.
    jobs
        The number of worker processes. -1 means one for each core.
    output
        Also write a report to this HTML file.
    """
    from ringwise.evaluation import comparison
    from ringwise.evaluation.methods import resolve_methods
    from ringwise.tables.estimator import check_choice

    check_report(output)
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
            n_jobs=jobs,
            random_state=seed,
            progress=lambda done, total: advance(total=total),
        )
    if as_json:
        print_json(_as_data(result, against))
    else:
        _print(result, against)
    if output is not None:
        from ringwise.report.comparison import page

        page(result, against).write(output)
        note(f"Wrote {output}.")


def _read(files: Sequence[str], target: str | None, options: "ReadOptions") -> dict[str, Any]:
    """Return (X, y) for each file by name. Files with the same name are keyed by their paths."""
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.frames import as_frame
    from ringwise.reading.roles import FileUse

    if not files:
        raise InputError("Name at least one file, or - for standard input.")
    batches = {}
    for file in dict.fromkeys(files):
        reader = BatchReader(options, FileUse(target=target))
        (batches[file],) = reader.read([file])
        tell_left_out(reader.schema)
    names = [batch.name for batch in batches.values()]
    return {
        str(name) if names.count(name) == 1 else file: (
            as_frame(batch.table, schema),
            batch.target.outcomes(),
        )
        for file, (name, schema, batch, _) in batches.items()
    }


def _as_data(result: "Comparison", against: str) -> dict[str, Any]:
    return {
        "folds": result.folds,
        "repeats": result.repeats,
        "train_share": result.train_share,
        "seed": result.seed,
        "against": against,
        "summary": result.summary().to_dicts(),
        "tests": result.tests(against).to_dicts(),
        "tally": {
            "corrected": result.tally(against).to_dicts(),
            "plain": result.tally(against, corrected=False).to_dicts(),
        },
        "scores": result.scores.to_dicts(),
    }


def _print(result: "Comparison", against: str) -> None:
    from ringwise.evaluation.standings import advice, describe, overall, standings

    say(f"{describe(result)} Tests are against {against}.")
    for table in result.tables:
        say()
        say(f"{table}: {advice(result, table)}")
        header = ["method", "error", "diversity", "seconds", "corrected test", "plain test"]
        print_table(header, standings(result, table, against).rows())
    if len(result.tables) > 1:
        say()
        say(f"All {len(result.tables)} tables, with wins / draws / losses against {against}:")
        header = ["method", "mean error", "corrected test", "plain test"]
        print_table(header, overall(result, against).rows())
