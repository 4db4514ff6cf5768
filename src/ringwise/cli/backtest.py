"""ringwise backtest"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from ringwise.cli.cluster import cluster
from ringwise.cli.columns import tell_left_out
from ringwise.cli.figures import Positive, print_measures
from ringwise.cli.model_flags import SHAPING, Shaping
from ringwise.cli.options import (
    READING,
    By,
    Files,
    Json,
    Reading,
    RowsPerBatch,
    Scheduler,
    Target,
    Task,
    Weight,
)
from ringwise.cli.outputs import check_report, check_table
from ringwise.cli.printing import Figure, counted, note, print_json, print_table, progress, say
from ringwise.cli.settings import configured, with_monotonic_class
from ringwise.exceptions import InputError, warn
from ringwise.experts.catalogue import ExpertName

if TYPE_CHECKING:
    from ringwise.evaluation.backtesting import Backtest
    from ringwise.log.batch import IncomingBatch

#: An SVM's time grows with the square of its rows. On larger batches it would take hours.
_MOST_SVM_ROWS = 5_000
_MOST_WARNINGS = 5
_LAG_PARAMETERS = ("entity_columns", "outcome_delay", "horizon")


def backtest(
    *files: Files,
    target: Target = None,
    task: Task = None,
    weight: Weight = None,
    batches: int | None = None,
    by: By = None,
    rows_per_batch: RowsPerBatch = None,
    method: Annotated[tuple[str, ...], Parameter(metavar="NAME", show_default=False)] = (),
    expert: ExpertName | None = None,
    window: int = 3,
    seed: int = 0,
    positive: Positive = None,
    predictions: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    as_json: Json = False,
    scheduler: Scheduler = None,
    flags: Shaping = SHAPING,
    reading: Reading = READING,
) -> None:
    """Replay batches in order. Each method predicts a batch, and then learns it.

    Each file is one batch. A single file is split into ten batches, unless an option says how to
    split it.

    Parameters
    ----------
    batches
        Split all rows, in their order, into this many batches of equal size.
    method
        Run only this method; may be repeated. By default adaptive, dcs, bod, bks, vote,
        retrain-last, retrain-window, retrain-all, boosting, neighbours and commonest. There are
        also learnpp, learnpp-nse, min-max and support-vectors. For regression: adaptive,
        boosting and mean. With --entity, also last-value, entity-mean and year-before.
    expert
        The kind of model to train, for the methods that offer a choice.
    window
        The number of batches that retrain-window keeps.
    seed
        The random seed.
    predictions
        Write each method's prediction for every row to this .csv, .tsv, .parquet or .xlsx file.
    output
        Also write a report to this HTML file.
    """
    check_report(output)
    check_table(predictions, files)
    if sum(option is not None for option in (batches, by, rows_per_batch)) > 1:
        raise InputError("Pass only one of --batches, --by and --rows-per-batch.")

    from ringwise.evaluation import backtesting
    from ringwise.evaluation.contenders import contender, usual_methods
    from ringwise.reading.batches import BatchReader
    from ringwise.reading.roles import FileUse
    from ringwise.tables.columns import folded
    from ringwise.tables.estimator import check_number

    check_number("--window", window, 1, whole=True)
    kind = task or "classification"
    names = method or usual_methods(kind, bool(flags.entity_columns))
    methods = {name: contender(name, expert, window, kind) for name in names}
    parameters = with_monotonic_class(flags.parameters(), positive)
    lags = {name: parameters.pop(name, None) for name in _LAG_PARAMETERS}
    _configure(methods, parameters)
    id_column, entities = flags.id_column, flags.entity_columns
    if id_column is not None and not entities:
        entities = (id_column,)  # read only to see whether the ids recur
    elif id_column is not None and folded(id_column) not in map(folded, entities):
        reading = replace(reading, drop=(*reading.drop, id_column))
    use = FileUse(task=kind, target=target, weight=weight, entities=entities, by=by)
    use = replace(use, needs_dates=bool(flags.entity_columns))
    reader = BatchReader(reading, use, rows_per_batch=rows_per_batch)
    with cluster(scheduler):
        read = list(reader.read(files))
        tell_left_out(reader.schema)
        if reading.text:
            texts = [column.name for column in read[-1].schema.features if column.kind == "text"]
            for each in methods.values():
                if hasattr(each, "text_features"):
                    each.set_params(text_features=texts)
        if len(files) == 1 and batches is by is rows_per_batch is None:
            batches = 10
            if flags.entity_columns:
                warn(
                    "The file is split into ten batches of equal size, which may cut through its "
                    "periods. Lag features need one batch for each period. Pass --by COLUMN."
                )
        stream = _named(read) if batches is None else _cut(read, batches)
        if flags.entity_columns:
            lags["entity_columns"] = list(read[-1].schema.entity_names)
        elif entities:
            stream = _without_ids(stream, read[-1].schema.entity_names[0])
        if not method and expert is None:
            _spare_svms(methods, max(len(y) for _, y, _ in stream.values()))
        with progress("Replaying methods", len(methods)) as advance:
            result = backtesting.backtest(
                stream,
                methods=methods,
                task=kind,
                positive=positive,
                **lags,
                random_state=seed,
                progress=lambda *_: advance(),
            )
    _show(result, as_json)
    _write(result, predictions, output)


def _configure(methods: dict[str, Any], parameters: dict[str, Any]) -> None:
    """Give each method the parameters that it has. A parameter that none has is an error."""
    known = {name: set(model.get_params()) for name, model in methods.items()}
    unknown = parameters.keys() - set().union(*known.values())
    if "exposure_column" in unknown and "adaptive" not in methods:
        raise InputError("--exposure needs the adaptive method.")
    for name, model in methods.items():
        configured(model, {k: v for k, v in parameters.items() if k in known[name] | unknown})


def _write(result: "Backtest", predictions: Path | None, output: Path | None) -> None:
    if predictions is not None:
        from ringwise.io.writing import write_table

        n_rows = write_table([result.predictions()], predictions)
        note(f"Wrote {counted(n_rows, 'row')} to {predictions}.")
    if output is not None:
        from ringwise.report import write_report

        write_report(result, output)
        note(f"Wrote {output}.")


def _named(batches: list["IncomingBatch"]) -> dict[str, tuple[Any, Any, Any]]:
    from ringwise.reading.frames import as_frame

    return {
        str(name): (as_frame(batch.table, schema), batch.target.outcomes(), batch.target.weights)
        for name, schema, batch, _ in batches
    }


def _cut(batches: list["IncomingBatch"], count: int) -> dict[str, tuple[Any, Any, Any]]:
    """Join all rows, and cut them into `count` batches of equal size."""
    from ringwise.evaluation.splitting import cut_evenly
    from ringwise.reading.frames import as_frame
    from ringwise.tables.table import Table

    # Only the last schema has the kind of a column that the first files leave blank.
    X = as_frame(Table.concat([each.batch.table for each in batches]), batches[-1].schema)
    target = batches[0].batch.target.concat([each.batch.target for each in batches])
    y, weights = target.outcomes(), target.each_weight
    return {name: (X[rows], y[rows], weights[rows]) for name, rows in cut_evenly(len(y), count)}


def _without_ids(stream: dict[str, Any], column: str) -> dict[str, tuple[Any, Any, Any]]:
    """Drop the column of ids. If they recur from batch to batch, advise making them an entity."""
    from ringwise.monitoring import entities
    from ringwise.tables.schema import Schema

    ids = [Schema.of([column], ["category"]).read(X[[column]]) for X, *_ in [*stream.values()][-2:]]
    if len(ids) == 2 and entities.recur(*ids):
        warn(entities.advice([column]), "recurring-entities")
    return {name: (X.drop(column), y, weights) for name, (X, y, weights) in stream.items()}


def _spare_svms(methods: dict[str, Any], largest: int) -> None:
    from ringwise.ensembles.modular.combiners import COMBINERS

    if largest > _MOST_SVM_ROWS and methods.keys() >= COMBINERS.keys():
        note(
            f"A batch has {largest:,} rows, so {', '.join(COMBINERS)} train forests, not SVMs. "
            "Pass --expert svm to use SVMs anyway, which is much slower."
        )
        for name in COMBINERS:
            methods[name].set_params(estimator="forest")


def _show(result: "Backtest", as_json: bool) -> None:
    from ringwise.evaluation.backtesting import (
        by_distance,
        cautions,
        findings,
        has_horizon,
        protocol,
        ranked_by,
        task_of,
    )

    said = cautions(result)
    for caution in said[:_MOST_WARNINGS]:
        warn(caution)
    if len(said) > _MOST_WARNINGS:
        note(f"--json and the report list {counted(len(said) - _MOST_WARNINGS, 'more warning')}.")
    summary = result.summary()
    if as_json:
        scores = result.scores.to_dicts()
        facts = {"seed": result.seed, "positive": result.positive, "findings": findings(result)}
        facts["by_distance"] = by_distance(result).to_dicts() if has_horizon(result) else None
        print_json(facts | {"summary": summary.to_dicts(), "scores": scores})
        return
    say(f"{counted(len(result.batches), 'batch')}, each predicted before it was learned.")
    for sentence in protocol(result):
        say(sentence)
    say()
    print_measures(summary.to_dicts(), ["method"], result.positive, after=["seconds"])
    say()
    if has_horizon(result):
        metric, distances = task_of(result).metrics[ranked_by(result)], by_distance(result)
        lines = [(name, *(Figure(metric.spell(x)) for x in own)) for name, *own in distances.rows()]
        print_table([metric.brief, *distances.columns[1:]], lines)
        say()
    for sentence in findings(result):
        say(sentence)
