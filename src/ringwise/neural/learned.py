"""The fitted state of `NetworkClassifier` and `DBNNEClassifier`, for saving and loading."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ringwise.neural.dbnne import DBNNEClassifier, Trial
from ringwise.neural.ensemble import FittedMember
from ringwise.neural.members import Committee
from ringwise.neural.network import NetworkClassifier
from ringwise.tables.encodings.encoder import Encoder
from ringwise.tables.schema import Schema


class Learned(NamedTuple):
    """Everything that `fit` sets. `figures` has the statistics of training, such as `n_iter`."""

    schema: Schema
    encoder: Encoder
    classes: np.ndarray
    seed: int
    members: Sequence[Any]
    figures: dict[str, Any]


def learned_by(model: NetworkClassifier | DBNNEClassifier) -> Learned:
    """Return the fitted state of a model."""
    members: Sequence[Any]
    if isinstance(model, NetworkClassifier):
        members, figures = [model._network], dict[str, Any](n_iter=model.n_iter_)
    else:
        members = model._committee.members
        figures = {
            "trials": model.trials_,
            "training_error": model.training_error_,
            "diversity": model.diversity_,
        }
    return Learned(model._schema, model._encoder, model.classes_, model.seed_, members, figures)


def teach(model: NetworkClassifier | DBNNEClassifier, state: Learned) -> None:
    """Restore a fitted state into an unfitted model."""
    schema, encoder, classes, seed, members, figures = state
    if isinstance(model, NetworkClassifier):
        model._network, model.n_iter_ = members[0], figures["n_iter"]
    else:
        model._committee = Committee(members)
        model.estimators_ = [FittedMember(member, schema, encoder, classes) for member in members]
        model.trials_ = [Trial(*trial) for trial in figures["trials"]]
        model.training_error_, model.diversity_ = figures["training_error"], figures["diversity"]
    model._schema, model._encoder, model.classes_, model.seed_ = schema, encoder, classes, seed
