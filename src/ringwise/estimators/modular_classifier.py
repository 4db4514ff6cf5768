"""Modular incremental learning: one frozen expert per batch."""

from collections.abc import Sequence
from typing import Any, Self, cast

from ringwise.ensembles.modular.combiners import COMBINERS
from ringwise.ensembles.modular.ensemble import ModularEnsemble
from ringwise.ensembles.modular.trainer import ModularTrainer
from ringwise.estimators.base import model_of
from ringwise.estimators.base_classifier import IncrementalClassifier
from ringwise.experts.estimators import recipe_for
from ringwise.neural.own import monotone_setting
from ringwise.tables.constraints import ConstraintOptions
from ringwise.tables.estimator import check_choice, check_number


class ModularClassifier(IncrementalClassifier):
    """One frozen expert per batch, and a combiner for the rows on which they disagree.

    Every row learned is remembered with each expert's answer for it, so memory and the time to
    predict grow with the batches. `AdaptiveClassifier` bounds both, and follows drift.

    Parameters
    ----------
    estimator : classifier or {"svm", "forest", "boosted", "network", "dbnne", "linear"}, optional
        The expert; by default an RBF SVM. It needs no probabilities. It is given numbers, with
        blanks filled and categories one-hot coded.
    combiner : {"dcs", "bod", "bks", "vote"}, default="dcs"
        "dcs" asks the expert with the best precision among the row's neighbours. "bks" looks up
        what was true when the experts last gave these answers. "bod" is BKS over the experts that
        DCS finds about equally good. "vote" is a majority vote.
    n_neighbors : int or "auto", default="auto"
        The paper's q. "auto" takes the number that best predicted the last three batches.
    epsilon : float, default=0.001
        How far below the best an expert's precision may be for "bod" to consult it.
    scale : bool, default=True
        Standardise columns for the experts and for distances. The paper does not.
    held_out : bool, default=True
        Judge an expert on its own rows by answers from parts of it that did not learn them. The
        paper does not, which flatters an expert that memorises.
    memory_fraction : float, default=1.0
        The share of each batch that the combiner remembers, at least 16 rows of each class.
    max_batches : int, optional
        Keep only the newest batches, and drop the rows and experts of older ones.
    categorical_features : list of str or int, optional
        Columns of numbers that are codes for categories. Text columns need not be listed.
    text_features : list of str or int, optional
        The columns that hold free text, which is learned from its words. By default they are
        detected. An empty list makes every column of strings a column of categories.
    id_column : str or int, optional
        A column that is stored and never learned from, by which rows are labelled or erased.
    n_jobs : int or None, default=-1
        Threads. The result does not depend on their number.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    batches_ : list of str
    fingerprint_ : str
        Changes exactly when predictions can.
    history_ : polars.DataFrame
        A line per batch: `batch`, `rows`, then the measures of `evaluate` from before it was
        learned, and `warning`.
    feature_importances_ : ndarray of shape (n_columns,)
    n_experts_ : int
    n_neighbors_ : int
    seed_ : int
        Pass it as `random_state` to get the same model again.

    References
    ----------
    Wen Yimin, Yang Yang and Lu Baoliang, "Research on the Application of Ensemble Learning
    Algorithms to Incremental Learning".

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = ModularClassifier(random_state=0)
    >>> model = model.partial_fit(X[y < 5], y[y < 5], batch="low")
    >>> model = model.partial_fit(X[y >= 5], y[y >= 5], batch="high")
    >>> model.predict(X[[3, 7]])
    array([3, 7])
    >>> model.explain(X[[7]]).select("batches", "answer", "reason").row(0)
    (['high'], 7, 'selected')
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        combiner: str = "dcs",
        n_neighbors: int | str = "auto",
        epsilon: float = 0.001,
        scale: bool = True,
        held_out: bool = True,
        memory_fraction: float = 1.0,
        max_batches: int | None = None,
        categorical_features: Sequence[str | int] | None = None,
        text_features: Sequence[str | int] | None = None,
        id_column: str | int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.combiner = combiner
        self.n_neighbors = n_neighbors
        self.epsilon = epsilon
        self.scale = scale
        self.held_out = held_out
        self.memory_fraction = memory_fraction
        self.max_batches = max_batches
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.id_column = id_column
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, batches: Any = None) -> Self:  # type: ignore[override]
        """Learn afresh. `batches` names the batch of each row; by default there is one."""
        return super().fit(X, y, batches)

    @property
    def n_neighbors_(self) -> int:
        return cast(ModularEnsemble, model_of(self).ensemble).n_neighbors

    def _constraints(self) -> ConstraintOptions:
        return ConstraintOptions(refused=monotone_setting(self.estimator))

    def _trainer(self) -> ModularTrainer:
        check_choice("combiner", self.combiner, COMBINERS)
        if self.n_neighbors != "auto":
            check_number("n_neighbors, unless 'auto',", self.n_neighbors, 1, whole=True)
        check_number("epsilon", self.epsilon, 0, 1)
        check_number("memory_fraction", self.memory_fraction, 0, 1)
        check_choice("scale", self.scale, (True, False))
        check_choice("held_out", self.held_out, (True, False))
        return ModularTrainer(
            recipe_for("svm" if self.estimator is None else self.estimator, bool(self.scale)),
            self.combiner,
            None if self.n_neighbors == "auto" else int(self.n_neighbors),
            self.epsilon,
            bool(self.scale),
            bool(self.held_out),
            float(self.memory_fraction),
        )
