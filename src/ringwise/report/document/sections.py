"""The sections of the model document, in order."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ringwise import __version__
from ringwise.estimators.base import IncrementalEstimator, has_applied_settings
from ringwise.exceptions import warn
from ringwise.inspection import checking
from ringwise.inspection.reasons import ranked_columns
from ringwise.inspection.validation import tables
from ringwise.inspection.validation.result import Validation
from ringwise.inspection.validation.stability import column_stability
from ringwise.metrics.base import in_order
from ringwise.model import journal
from ringwise.model.model import Model
from ringwise.monitoring.prediction_drift import LARGE_PSI, SMALL_PSI
from ringwise.report import model as shared
from ringwise.report.check import add_predictions
from ringwise.report.document.calibration import add_calibration
from ringwise.report.document.effects import add_effects
from ringwise.report.document.method import add_method
from ringwise.report.document.segments import add_champion, add_segments, add_table
from ringwise.report.glossary import glossary
from ringwise.report.page import Page, capital, percent
from ringwise.report.quality import achievement
from ringwise.report.words import add_words
from ringwise.tables.cells import as_text
from ringwise.tables.columns import Column
from ringwise.tables.table import Table

_HEADLINES = {
    "class": ("roc_auc", "log_loss", "predicted", "observed"),
    "classes": ("accuracy", "balanced_accuracy", "roc_auc", "log_loss"),
    "amounts": ("rmse", "mae", "r2", "bias"),
    "rates": ("poisson_deviance", "actual_over_expected", "predicted_rate", "observed_rate"),
}
_TITLES = {"predicted": "Mean predicted probability", "observed": "Observed rate"}
_ROLES = {"target": "the target", "weight": "sample weights", "id": "id (not a feature)"}
_MOST_CLASSES = 30
_OTHER_SETTINGS = (
    "The model was trained with other settings than it has now, or by an older release of "
    "Ringwise. Rebuild it, so that the settings and the method in this document describe it."
)


class Evidence(NamedTuple):
    """What the document is about."""

    estimator: IncrementalEstimator
    result: Validation
    name: str = ""
    files: Sequence[str] = ()
    target: str | None = None


def document(evidence: Evidence) -> Page:
    """Write the document."""
    estimator, result, sample = evidence.estimator, evidence.result, evidence.result.sample
    model, positive = result.model, result.scored.positive
    title = f"Model document: {evidence.name}" if evidence.name else "Model document"
    summary = shared.purpose(model, evidence.target, positive)
    page, importances = Page(title, summary, fingerprint=model.fingerprint), ranked_columns(model)
    _add_opening(page, evidence)
    page.contents()
    page.heading("The model")
    _add_identity(page, evidence)
    page.heading("Data and columns")
    _add_data(page, model, importances)
    page.heading("Out-of-time scores by batch")
    shared.add_warnings(page, estimator)
    shared.add_history(page, estimator, positive)
    shared.add_batches(page, model, positive)
    page.heading("Scores on the validation rows")
    _add_scores(page, result)
    page.heading("Deciles and calibration")
    add_calibration(page, result)
    page.heading("Effect of each main column")
    add_effects(page, result, sample, importances)
    add_words(page, model)
    page.heading("Segments")
    add_segments(page, result)
    page.heading("Stability")
    _add_stability(page, result, sample, importances)
    page.heading("Comparison with the champion")
    add_champion(page, result)
    page.heading("Journal of changes")
    _add_journal(page, model)
    page.heading("Method and limits")
    add_method(page, estimator, model)
    return page


def _add_opening(page: Page, evidence: Evidence) -> None:
    result = evidence.result
    for warning in result.warnings:
        page.warning(warning)
    page.lead(achievement(result.scored, evidence.target))
    metrics = {name: result.figures[name] for name in _HEADLINES[tables.kind_of(result)]}
    figures = result.overall.figures
    titles = {name: _TITLES.get(name, capital(metric.title)) for name, metric in metrics.items()}
    page.facts({titles[name]: tables.spelled(m, figures[name]) for name, m in metrics.items()})
    page.text(
        f"These figures are for the {len(result.scored):,} validation rows. Throughout this "
        "document, the small range under a figure is its 95% confidence interval."
    )
    if result.overall.too_small:
        page.warning("There are too few validation rows for these figures to be trusted.")


def _add_identity(page: Page, evidence: Evidence) -> None:
    model, scored = evidence.result.model, evidence.result.scored
    settings = evidence.estimator.get_params(deep=False)
    shown = {
        name: value for name, value in settings.items() if name not in ("n_jobs", "random_state")
    }
    classes = list(map(as_text, model.classes.tolist()))
    weighted = ", with sample weights" * (scored.predictions.weights is not None)
    details = {
        "Target": evidence.target or "not named",
        "Task": model.task.name,
        "Classes": ", ".join(classes[:_MOST_CLASSES]) + ", ..." * (len(classes) > _MOST_CLASSES),
        "Estimator": type(evidence.estimator).__name__,
        "Fingerprint": model.fingerprint,
        "Seed": str(model.seed),
        "Settings": ", ".join(f"{n}={value!r}" for n, value in shown.items() if value is not None),
        "Settings left unset": ", ".join(name for name, value in shown.items() if value is None),
        "Last changed": f"{journal.in_cells(model.journal[-1])[0]} UTC" if model.journal else "",
        "Validation rows": f"{len(scored):,}{weighted}",
        "Validation files": ", ".join(evidence.files),
        "Date of this document": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Ringwise version": __version__,
    }
    page.details({name: value for name, value in details.items() if value})
    if not has_applied_settings(evidence.estimator):
        page.warning(_OTHER_SETTINGS)
        warn(_OTHER_SETTINGS)
    page.text(
        "The fingerprint is a hash of everything that the predictions depend on. Two models with "
        "the same fingerprint give the same predictions."
    )


def _add_data(page: Page, model: Model, importances: dict[str, float]) -> None:
    held, schema = model.log.learned.held, model.schema
    sentences = [
        f"The model has learned {sum(info.n_learned for info in held):,} labelled rows in "
        f"{len(held):,} batch{'es' * (len(held) > 1)}, which the next section lists."
    ]
    if pending := sum(info.n_pending for info in model.log.held):
        sentences.append(f"Another {pending:,} rows are waiting for their labels.")
    if dropped := [info.name for info in model.log.filled if not info.held]:
        sentences.append(f"The batches up to {dropped[-1]} were dropped because of max_batches.")
    page.text(" ".join(sentences))
    constraints = model.constraints.by_name(schema)
    columns = {column.name: column for column in schema.columns}
    lines = [
        [name, _use(column, constraints.get(name)), percent(importances.get(name))]
        for name in dict.fromkeys([*importances, *columns])
        if (column := columns.get(name))
    ]
    page.table(
        ["Column", "Used as", "Importance"],
        lines,
        "Importance is how much the predictions change when the column is shuffled among recent "
        "rows, as a share of the total over all columns."
        + " A column's share includes its lag features."
        * bool(model.lagger),
    )
    if guarantees := model.constraints.sentences(schema, model.classes):
        page.text("These constraints hold for every row:")
        page.items(guarantees)
    else:
        page.text("No column is constrained.")


def _use(column: Column, constraint: str | None) -> str:
    if constraint:
        return "the exposure" if constraint == "exposure" else f"{column.kind}, {constraint}"
    if column.role in _ROLES and not column.is_feature:
        return _ROLES[column.role]
    use = column.kind if column.is_feature else "left out"
    return f"{use} ({column.explanation})" if column.explanation else use


def _add_scores(page: Page, result: Validation) -> None:
    metrics, figures = in_order(result.model.task.metrics), result.overall.figures
    if result.has_flags:
        page.text(result.rule)
        add_table(page, tables.decisions_table(result))
    lines = [
        [capital(metric.title), tables.spelled(metric, figures[name]), glossary([name])]
        for name, metric in metrics.items()
    ]
    page.table(["Score", "Value", "Meaning"], lines)


def _add_stability(
    page: Page, result: Validation, sample: Table, importances: dict[str, float]
) -> None:
    model, positive = result.model, result.scored.positive
    check = checking.check(model, sample, positive)
    page.text("This section compares the validation rows with the model's recent batches.")
    for sentence in checking.verdict(check):
        page.warning(sentence) if len(check.findings) else page.text(sentence)
    if check.psi is not None:
        add_predictions(page, check, model, sample, positive)
    if indexes := column_stability(model, sample):
        page.table(
            ["Column", "PSI", "Change"],
            [
                [name, indexes[name], _change(indexes[name])]
                for name in importances
                if name in indexes
            ],
            "Each column's population stability index against the last three batches. By "
            f"convention, under {SMALL_PSI} is stable and over {LARGE_PSI} is a large change. "
            "Unlike the check above, that convention does not allow for a column's usual drift, "
            "for its effect on the predictions, or for chance in a small sample. Dates, entities "
            "and free text are left out.",
        )


def _change(psi: float) -> str:
    return "stable" if psi < SMALL_PSI else "large" if psi > LARGE_PSI else "moderate"


def _add_journal(page: Page, model: Model) -> None:
    if not model.journal:
        page.text("The journal is empty, because the model was stored before journals were kept.")
        return
    page.table(
        list(map(capital, journal.HEADER)),
        map(journal.in_cells, model.journal),
        "Every change that led to this model, the oldest first. Before and After are the first "
        "digits of the fingerprint. Changes that were applied in one training run share them.",
    )
