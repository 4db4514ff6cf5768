"""The stored format: every type of object that a part may hold, with its tag and its fields.

The tags and field names in this table are the format. The names of classes are not, so a class can
be renamed or moved freely. A field that a stored object lacks takes its default value.
`legacy.py` reads the formats of earlier releases.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ringwise.ensembles.adaptive.competence import CompetenceSet
from ringwise.ensembles.adaptive.ensemble import AdaptiveEnsemble, Member
from ringwise.ensembles.adaptive.evidence import Trial
from ringwise.ensembles.adaptive.output import ClassOutput, RegressionOutput
from ringwise.ensembles.base import Untrained
from ringwise.ensembles.modular.ensemble import AnswerBlock, ModularEnsemble
from ringwise.exceptions import require
from ringwise.experts.boosting.bins import Bins
from ringwise.experts.boosting.conformal import ConformalIntervals
from ringwise.experts.boosting.embedding import Embedding
from ringwise.experts.boosting.linear import LinearTerm
from ringwise.experts.boosting.stack import Additive
from ringwise.experts.boosting.training_set import Link
from ringwise.experts.boosting.trees import Trees
from ringwise.experts.boosting.update import BatchScores
from ringwise.experts.expert import Expert, HeldOut
from ringwise.experts.forest import Forest
from ringwise.experts.learners import Constant, Linear, Networks
from ringwise.experts.rows import Rows
from ringwise.experts.svm import Svm
from ringwise.experts.text.encoder import ColumnScorer, TextEncoder
from ringwise.experts.text.features import NgramFeatures, VectorFeatures
from ringwise.experts.text.update import TextCorrection
from ringwise.experts.weighing import Reweighted
from ringwise.log.batch import Batch
from ringwise.log.lags.entry import LagEntry
from ringwise.log.lags.layout import EntityState, LagLayout
from ringwise.log.lags.running import RunningMeans
from ringwise.log.log import BatchInfo, Log
from ringwise.log.target_range import TargetRange
from ringwise.metrics.classification import ClassPredictions
from ringwise.metrics.regression import RegressionPredictions
from ringwise.model.summary import Summary
from ringwise.monitoring.profiles import Profile
from ringwise.neural.training import Network
from ringwise.tables.columns import Column
from ringwise.tables.constraints import Constraints
from ringwise.tables.encodings.encoder import CategoryCode, Encoder
from ringwise.tables.encodings.features import Features
from ringwise.tables.schema import Schema
from ringwise.tables.table import Table
from ringwise.tables.targets import ClassTarget, RegressionTarget

Values = dict[str, Any]


@dataclass(frozen=True)
class StoredType:
    """One type of stored object. `fields` has the names of its fields, separated by spaces."""

    tag: str
    kind: type
    fields: str

    def values(self, item: Any) -> Values:
        """Return an object's fields by name."""
        return {name: getattr(item, name) for name in self.fields.split()}

    def build(self, values: Values) -> Any:
        """Make an object from its stored fields, and call its `check` method if it has one."""
        built = self.kind(**{name: values[name] for name in self.fields.split() if name in values})
        for each in fields(built):
            if each.type in _CHECKED_TYPES:
                fits = type(getattr(built, each.name)) is each.type
                require(fits, f"the {each.name} of a stored {self.tag} is of the wrong type")
        if hasattr(built, "check"):
            built.check()
        return built


STORED_TYPES = (
    # Tables
    StoredType(
        "column",
        Column,
        "name role kind declared_by rank aliases remark unit sign date_order digits verbatim "
        "length",
    ),
    StoredType(
        "schema",
        Schema,
        "columns named settings from_file blank decimal separator header sheet similar_labels "
        "finds_text",
    ),
    StoredType("table", Table, "values levels"),
    StoredType("class-target", ClassTarget, "y weights labels had_numbers"),
    StoredType("regression-target", RegressionTarget, "y weights"),
    StoredType("constraints", Constraints, "increasing decreasing exposure of_class"),
    StoredType("rows", Rows, "table target row_keys constraints"),
    StoredType(
        "encoder",
        Encoder,
        "n_columns dates pairs columns centres factors fills flagged bend curves categories",
    ),
    StoredType("category-code", CategoryCode, "column levels n_indicators flags_blank shares"),
    StoredType(
        "features", Features, "n_columns dates pairs columns levels numeric_codes is_time_index"
    ),
    # The log
    StoredType("log", Log, "batches forgotten"),
    StoredType(
        "batch-info",
        BatchInfo,
        "name batch_key columns inferred_kinds n_rows n_pending rows_key digest n_learned classes "
        "counts class_weights typical_size target_range sketch scores warning flags "
        "original_digest n_erased n_corrected came_with_labels lags",
    ),
    StoredType("target-range", TargetRange, "median extremes ordinary counts n_distinct has_codes"),
    StoredType("batch", Batch, "table kinds target ids"),
    # Lag features
    StoredType("lag-layout", LagLayout, "kinds entities classes delay horizon exposure"),
    StoredType("lag-entry", LagEntry, "own_digest checksum dates chain time season"),
    StoredType("entity-state", EntityState, "groups"),
    StoredType("running-means", RunningMeans, "half_lives keys values weights"),
    # The recent batches
    StoredType("summary", Summary, "settings predictions profiles background intervals"),
    StoredType("class-predictions", ClassPredictions, "classes truth proba weights"),
    StoredType("regression-predictions", RegressionPredictions, "truth predicted weights covered"),
    StoredType(
        "intervals",
        ConformalIntervals,
        "expert least_size quantiles n_rows lowest highest knots tail_scales error_ratios "
        "distance_power",
    ),
    StoredType("profile", Profile, "n_rows figures levels shares unweighted"),
    # Experts
    StoredType("expert", Expert, "classes encoder learner"),
    StoredType("held-out", HeldOut, "row_keys outputs"),
    StoredType("constant", Constant, "shares"),
    StoredType("forest", Forest, "roots splits leaves"),
    StoredType("linear", Linear, "weights intercepts"),
    StoredType("network", Network, "inner outer relu n_classes"),
    StoredType("networks", Networks, "members"),
    StoredType("svm", Svm, "vectors coefficients starts intercepts gamma"),
    StoredType("reweighted", Reweighted, "learner factors n_folds"),
    StoredType("additive", Additive, "link intercepts parts"),
    StoredType("link", Link, "kind centre scale"),
    StoredType("trees", Trees, "bins splits values"),
    StoredType("bins", Bins, "sources coded starts lists"),
    StoredType("embedding", Embedding, "sources lines starts knots scales inner outer"),
    StoredType("linear-term", LinearTerm, "sources shifts lows highs centres coefficients"),
    StoredType("text-encoder", TextEncoder, "scorers hidden encoder"),
    StoredType("column-scorer", ColumnScorer, "column features coefficients lowest"),
    StoredType("ngram-features", NgramFeatures, "vocabulary idf smoothing"),
    StoredType("vector-features", VectorFeatures, "centre scale components"),
    StoredType("text-correction", TextCorrection, "lines centres factor"),
    StoredType("untrained", Untrained, ""),
    # The adaptive ensemble
    StoredType(
        "adaptive-ensemble",
        AdaptiveEnsemble,
        "classes spans members competence fixed shares output constraints",
    ),
    StoredType("member", Member, "expert span update update_share"),
    StoredType(
        "competence-set", CompetenceSet, "source keys rules encoder ends row_keys X losses right"
    ),
    StoredType("batch-scores", BatchScores, "classes link plain update"),
    StoredType("trial", Trial, "products means"),
    StoredType("class-output", ClassOutput, "frequencies class_weights smoothing"),
    StoredType("regression-output", RegressionOutput, "growth limits"),
    # The modular ensemble
    StoredType(
        "modular-ensemble",
        ModularEnsemble,
        "classes spans keys experts remembered blocks encoder combiner n_neighbors epsilon seed "
        "calibrated",
    ),
    StoredType("answer-block", AnswerBlock, "own earlier"),
)

BY_TAG = {stored.tag: stored for stored in STORED_TYPES}
BY_TYPE = {stored.kind: stored for stored in STORED_TYPES}
_CHECKED_TYPES = {*BY_TYPE, np.ndarray, int, float, bool, str}
