"""The stored format: every kind of object that a part may hold, with its tag and its fields.

Tags and field names here are the format; the names of classes and attributes are not. To rename an
attribute, map it in `attributes`. To add or drop a field, give the thing an upgrade.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from itertools import product
from typing import Any

import numpy as np

from ringwise.metrics.regression import RegressionPredictions
from ringwise.tables.columns import ColumnRules
from ringwise.log.log import Entry, Ledger
from ringwise.log.batch import RawBatch
from ringwise.log.log import BatchInfo, BatchScores, Log
from ringwise.metrics.classification import ClassPredictions
from ringwise.monitoring.profiles import Profile
from ringwise.model.model import Summary, Untrained
from ringwise.ensembles.adaptive.competence import CompetenceSet
from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble
from ringwise.ensembles.adaptive.evidence import Trial
from ringwise.ensembles.adaptive.output import RegressionOutput, ClassOutput
from ringwise.ensembles.modular.ensemble import AnswerBlock, ModularEnsemble
from ringwise.exceptions import require
from ringwise.experts.boosting.bins import Bins
from ringwise.experts.boosting.embedding import Embedding
from ringwise.experts.boosting.training_set import Link
from ringwise.experts.boosting.conformal import ConformalIntervals
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.boosting.trees import Trees
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.forest import Forest
from ringwise.experts.learners import Constant, Linear, Networks
from ringwise.experts.rows import Rows
from ringwise.experts.svm import Svm
from ringwise.experts.weighing import Reweighted
from ringwise.neural.training import Network
from ringwise.tables.encodings.encoder import CategoryCode, Encoder
from ringwise.tables.encodings.features import Features
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table

Values = dict[str, Any]


@dataclass(frozen=True)
class StoredType:
    """One kind of stored object.

    Attributes
    ----------
    fields : str
        The stored names of its fields, with spaces between.
    was : str or None
        What format 1 called it, if format 1 had it.
    upgrade : callable
        Turns the fields that format 1 stored into today's.
    attributes : mapping
        The attribute that holds a field, where the two names differ.
    """

    tag: str
    kind: type
    fields: str
    was: str | None = None
    upgrade: Callable[[Values], Values] = dict
    attributes: Mapping[str, str] = field(default_factory=dict)

    def values(self, item: Any) -> Values:
        """Return an object's fields by their stored names."""
        return {key: getattr(item, self.attributes.get(key, key)) for key in self.fields.split()}

    def build(self, values: Values) -> Any:
        """Make an object from its stored fields, and call its `check` if it has one."""
        built = self.kind(**{self.attributes.get(k, k): values[k] for k in self.fields.split()})
        for each in fields(built):
            if each.type in _CHECKED_TYPES:
                fits = type(getattr(built, each.name)) is each.type
                require(fits, f"the {each.name} of a stored {self.tag} is of the wrong type")
        if hasattr(built, "check"):
            built.check()
        return built

    def from_format_1(self, values: Values) -> Any:
        return self.build(self.upgrade(values))


def _adding(**added: Any) -> Callable[[Values], Values]:
    return lambda values: {**values, **added}


def _renamed(**names: str) -> Callable[[Values], Values]:
    return lambda values: {names.get(key, key): value for key, value in values.items()}


def _batch_info(values: Values) -> Values:
    return {**values, "scores": values["record"], "size": 0.0, "masses": None}


def _adaptive_ensemble(values: Values) -> Values:
    """Every span had a member of each family, and there was no long-run expert."""
    n_members, n_spans = len(values["experts"]), len(values["spans"])
    return values | {
        "owners": np.arange(n_members) * n_spans // n_members,
        "update": None,
        "update_share": 0.0,
        "competence": values["recall"],
        "finish": ClassOutput(values["frequencies"], values["class_weights"]),
    }


def _with_figures(values: Values) -> Values:
    figures = {name: value for name, value in values.items() if name != "warning"}
    return {"figures": figures, "warning": values["warning"]}


def _uncalibrated(values: Values) -> Values:
    return {**_renamed(strips="blocks")(values), "calibrated": False}


def root_from_format_1(values: Values) -> Values:
    fits = isinstance(values.get("log"), Log) and isinstance(values.get("schema"), Schema)
    require(fits, "it lacks its log")
    ledger = Ledger.of_format_1(values["log"], values["schema"])
    return {**_renamed(shelf="cache", predictor="ensemble")(values), "ledger": ledger}


STORED_TYPES = (
    # Tables
    StoredType(
        "schema",
        Schema,
        "names kinds named aliases given id_column",
        "Schema",
        _adding(aliases=(), given=(), id_column=None),
    ),
    StoredType("table", Table, "values levels", "Table"),
    StoredType(
        "rows",
        Rows,
        "table classes y ids amounts weights",
        "Rows",
        _adding(amounts=None, weights=None),
    ),
    StoredType(
        "encoder",
        Encoder,
        "n_columns dates pairs columns centres factors fills flagged bend curves categories",
        "Encoder",
        _adding(pairs=np.empty((0, 2), np.int64)),
    ),
    StoredType(
        "category-code",
        CategoryCode,
        "column levels n_indicators flags_blank shares",
        "CategoryCode",
    ),
    StoredType("features", Features, "n_columns dates pairs columns levels serials clocks"),
    # The batches
    StoredType("ledger", Ledger, "entries rules forgotten"),
    StoredType("entry", Entry, "name key schema n_rows n_pending info held"),
    StoredType("column-rules", ColumnRules, "given kinds codes codes_from aliases dropped id_column"),
    StoredType("raw-batch", RawBatch, "table kinds classes y amounts weights ids"),
    StoredType("log", Log, "batches", "Log", _renamed(slots="batches")),
    StoredType(
        "batch-info",
        BatchInfo,
        "name digest classes counts sketch scores held size masses",
        "Slot",
        _batch_info,
    ),
    StoredType("batch-scores", BatchScores, "figures warning", "Record", _with_figures),
    # The recent past
    StoredType("summary", Summary, "settings answers profiles background spread"),
    StoredType("answers", ClassPredictions, "classes truth proba weights"),
    StoredType("estimates", RegressionPredictions, "truth predicted weights covered"),
    StoredType("spread", ConformalIntervals, "expert least_size quantiles n_rows lowest"),
    StoredType("profile", Profile, "n_rows figures levels shares"),
    # Experts
    StoredType("expert", Expert, "classes encoder learner", "Expert"),
    StoredType("held-out", HeldOut, "ids proba", "HeldOut"),
    StoredType("constant", Constant, "shares", "Constant"),
    StoredType("forest", Forest, "roots splits leaves", "Forest"),
    StoredType("linear", Linear, "weights intercepts", "Linear"),
    StoredType("network", Network, "inner outer relu n_classes", "Network"),
    StoredType("networks", Networks, "members", "Networks"),
    StoredType("svm", Svm, "vectors coefficients starts intercepts gamma", "Svm"),
    StoredType("reweighted", Reweighted, "learner factors n_folds"),
    StoredType("additive", Additive, "link intercepts parts"),
    StoredType("link", Link, "kind centre scale"),
    StoredType("trees", Trees, "bins splits values"),
    StoredType("bins", Bins, "sources coded starts lists"),
    StoredType("embedding", Embedding, "sources lines starts knots scales inner outer"),
    StoredType("untrained", Untrained, ""),
    # The adaptive model
    StoredType(
        "adaptive-ensemble",
        AdaptiveEnsemble,
        "classes spans owners experts update update_share competence fixed shares finish",
        "Blend",
        _adaptive_ensemble,
    ),
    StoredType(
        "competence-set",
        CompetenceSet,
        "source keys rules encoder ends ids X losses right",
        "Recall",
        _adding(rules=np.array(list(product(range(3), (50, 10, 3), (4.0, 25.0))))),
    ),
    StoredType("trial", Trial, "products means", "Trial", _adding(means=np.empty(0))),
    StoredType("probabilities", ClassOutput, "frequencies class_weights"),
    StoredType("amounts", RegressionOutput, "growth"),
    # The modular model
    StoredType(
        "modular-ensemble",
        ModularEnsemble,
        "classes spans keys experts remembered blocks encoder combiner n_neighbors epsilon seed "
        "calibrated",
        "Panel",
        _uncalibrated,
    ),
    StoredType("answer-block", AnswerBlock, "own earlier", "Strip"),
)

BY_TAG = {thing.tag: thing for thing in STORED_TYPES}
BY_TYPE = {thing.kind: thing for thing in STORED_TYPES}
BY_FORMAT_1_NAME = {thing.was: thing for thing in STORED_TYPES if thing.was}
_CHECKED_TYPES = {*BY_TYPE, np.ndarray, int, float, bool, str}
