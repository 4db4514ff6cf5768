"""The document's account of the method and of its limits."""

from collections.abc import Iterator

from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble
from ringwise.estimators.base import IncrementalEstimator
from ringwise.estimators.modular_classifier import ModularClassifier
from ringwise.model.model import Model
from ringwise.report.page import Page

_BATCHES = (
    "The model learns from batches of rows, in order of time. It is a function of those batches, "
    "its settings and its seed. With the same software on the same kind of processor, they give "
    "the same predictions to the last digit."
)
_BOOSTED = (
    "The model's main part combines gradient-boosted trees and small neural networks. It learns "
    "the whole history, with more weight on newer rows. Early stopping on held-out rows decides "
    "the number of trees. It is retrained as the history grows, and in between a small correction "
    "follows the newest batches. On a very small history, smaller models are used instead."
)
_MIXED = (
    "At present the model has {:,} experts. An expert is a part that was trained on one run of "
    "consecutive batches. The experts are weighted by how well they predicted recent rows. {}"
)
_WEIGHTS = {
    True: "Their weights differ from row to row.",
    False: "Their weights are the same for every row.",
}
_MODULAR = (
    "Each batch has its own expert, which is a classifier trained on that batch alone. If the "
    "experts disagree about a row, the rule in the setting 'combiner' chooses among them."
)
_CONSTRAINED = (
    "Each part of the model either keeps to a monotone constraint, or does not see that column. "
    "The weights of the parts do not depend on that column either."
)
_INTERVALS = (
    "Prediction intervals are conformal: their width comes from the model's out-of-sample errors "
    "on recent batches."
)
_ERASURE = (
    "When rows are erased or corrected, every part that learned them is trained again. The result "
    "is the model that the remaining rows would have given."
)
_CONFIDENCE = (
    "Confidence intervals of proportions are Wilson's, and those of ROC AUC are DeLong's. The "
    "others come from the delta method."
)
_LIMITS = (
    "The scores describe rows like the validation rows. They will not hold if the population "
    "changes, or if the same rows come to have other outcomes. Only new labels can show the "
    "latter.",
    "The confidence intervals assume that the rows are independent. They are too narrow if many "
    "rows belong to one customer or one day. They do not include the variation from retraining.",
    "Among many segments, about one interval in twenty misses the true value by chance.",
    "The model learns associations, not causes. It repeats any bias in its labels. A column that "
    "is left out, such as sex, can still act through other columns that are correlated with it.",
    "Predictions are unreliable for values outside the range that the model has learned.",
    "Any change to the model, even erasing one row, can move the predictions of all other rows a "
    "little. To account for a past decision, keep its prediction, reasons and fingerprint.",
)
_MONOTONE = (
    "A monotone constraint compares two rows that differ only in that column. It says nothing "
    "about a blank cell, or about the bounds of a prediction interval."
)


def add_method(page: Page, estimator: IncrementalEstimator, model: Model) -> None:
    page.subheading("Method")
    page.items(_method(estimator, model))
    page.subheading("Limits")
    page.items([*_LIMITS, *[_MONOTONE] * bool(model.constraints.monotone)])


def _method(estimator: IncrementalEstimator, model: Model) -> Iterator[str]:
    yield _BATCHES
    if isinstance(estimator, ModularClassifier):
        yield _MODULAR
    else:
        if (own := estimator.get_params(deep=False).get("estimator")) in (None, "boosted"):
            yield _BOOSTED
        else:
            yield f"The model's parts are of the kind {own!r}."
        if model.n_experts > 1:
            are_local = isinstance(model.ensemble, AdaptiveEnsemble) and model.ensemble.shares.any()
            yield _MIXED.format(model.n_experts, _WEIGHTS[bool(are_local)])
    if model.constraints.exposure is not None:
        yield "The model predicts a rate per unit of exposure, and multiplies it by the exposure."
    if model.constraints.monotone:
        yield _CONSTRAINED
    if model.schema.entities:
        yield "Lag features summarise each entity's rows in earlier batches, and never later ones."
    if "text" in model.schema.kinds:
        yield "A linear model on the words of each text column gives that column a score."
    if model.conformal:
        yield _INTERVALS
    yield from (_ERASURE, _CONFIDENCE)
