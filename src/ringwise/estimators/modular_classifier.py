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
    """A classifier that trains one expert on each batch, and combines their predictions.

    An expert is a copy of the base estimator. It is trained once, and never changes. If all experts
    agree on a row, that class is the prediction. Otherwise `combiner` decides, using a validation
    set: the stored training rows, with every expert's prediction for each.

    Memory and prediction time grow with the number of batches, and old labels count as much as new
    ones. For long histories or concept drift, use `AdaptiveClassifier`.

    Parameters
    ----------
    estimator : classifier or str, default=None
        The base estimator: "svm", "forest", "boosted", "network", "dbnne", "linear" or a
        scikit-learn classifier, which needs no `predict_proba`. If None, it is an SVM with the RBF
        kernel. It receives imputed missing values and encoded categories.
    combiner : {"dcs", "bod", "bks", "vote"}, default="dcs"
        The rule for rows on which the experts disagree.

        - "dcs", dynamic classifier selection, follows the expert with the best precision among the
        row's nearest neighbours.
        - "bks", behaviour knowledge space, predicts the commonest true class among the validation
        rows on which the experts made the same predictions.
        - "bod" applies "bks" to the experts whose local precision is close to the best.
        - "vote" takes the majority.
    n_neighbors : int or "auto", default="auto"
        The number of neighbours on which local precision is measured. The paper calls it q. "auto"
        chooses the number that best predicted the last three batches.
    epsilon : float, default=0.001
        "bod" uses the experts whose local precision is at most this far below the best.
    scale : bool, default=True
        Whether to standardise the columns, for the experts and for the neighbour search. The paper
        does not.
    held_out : bool, default=True
        Whether an expert's predictions for its own training rows are made out of fold. The paper
        uses in-sample predictions, which favour an expert that overfits.
    memory_fraction : float, default=1.0
        The share of each batch that joins the validation set. At least 16 rows of each class are
        kept, if there are that many.
    max_batches : int, default=None
        Keep only this many of the newest learned batches. The rows of older batches are deleted,
        and are no longer trained on. If None, all batches are kept.
    categorical_features : list of str, list of int or Boolean mask, default=None
        Columns to treat as categorical, such as numeric codes. Columns of strings are detected, and
        need not be listed.
    text_features : list of str, list of int or Boolean mask, default=None
        The columns of free text, which are learned from their words. If None, they are detected. An
        empty list turns the detection off.
    id_column : str or int, default=None
        The name or position of the column that identifies rows, for `forget_rows` and
        `update_labels`. It is stored, but is not used as a feature.
    n_jobs : int or None, default=-1
        The number of threads. -1 uses all cores, and None means 1. It has no effect on the result.
    random_state : int, RandomState instance or None, default=None
        Seeds the sampling and the training. If None, a seed is drawn and kept in `seed_`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    batches_ : list of str
        The names of the stored batches, oldest first. Batches that wait for labels are included.
    history_ : polars.DataFrame
        One row for each learned batch: its name `batch`, its number of labelled `rows`, the scores
        of `evaluate`, and any `warning`. The scores are out of sample.
    changes_ : polars.DataFrame
        The journal, with one row for each change that was made to the model.
    fingerprint_ : str
        A hash of everything that predictions depend on.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Permutation importances, normalised to sum to 1.
    n_features_in_ : int
        The number of columns that the model takes.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It is defined only if `X` had column names.
    schema_ : object
        Its `names` and `kinds` list the features, and how each one is read.
    n_experts_ : int
        The number of experts in the ensemble.
    seed_ : int
        The seed that was used. Pass it as `random_state` to get the same model again.
    n_neighbors_ : int
        The number of neighbours in use.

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
        """Fit the model from scratch, discarding any earlier batches.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            The training set. It may hold strings, dates and missing values.
        y : array of shape (n_rows,)
            The class labels. With an `id_column`, None or NaN marks a label that has not arrived
            yet.
        batches : array of shape (n_rows,), default=None
            The name of each row's batch. Batches are learned in sorted order, and names of months
            or quarters are sorted by time. If None, all rows are one batch.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return super().fit(X, y, batches)

    @property
    def n_neighbors_(self) -> int:
        """The number of neighbours in use."""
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
