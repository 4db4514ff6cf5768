"""Storing the estimators that have no batches: `NetworkClassifier` and `DBNNEClassifier`."""

from typing import Any

from ringwise.exceptions import ModelError, require
from ringwise.experts.expert import Expert
from ringwise.experts.learners import Foreign, Networks
from ringwise.neural.learned import Learned, learned_by, teach
from ringwise.neural.members import ForeignMember


def root_of(model: Any) -> dict[str, Any]:
    """Return what a model has learned. Members are stored as experts, which loading validates."""
    if not hasattr(model, "classes_"):
        return {}
    schema, encoder, classes, seed, members, figures = learned_by(model)
    learners = [
        Foreign(m.estimator) if isinstance(m, ForeignMember) else Networks((m,)) for m in members
    ]
    experts = [Expert(classes, encoder, learner) for learner in learners]
    return {"schema": schema, "seed": seed, "members": experts, **figures}


def restore(model: Any, root: dict[str, Any]) -> None:
    """Restore the fitted state that `root_of` returned into an unfitted model."""
    try:
        experts = root["members"]
        require(all(isinstance(expert, Expert) for expert in experts), "a member is malformed")
        classes, encoder, schema = experts[0].classes, experts[0].encoder, root["schema"]
        members = [_member(expert, len(classes), encoder.width) for expert in experts]
        teach(model, Learned(schema, encoder, classes, root["seed"], members, root))
    except (AttributeError, LookupError, TypeError) as error:
        raise ModelError(f"The model is damaged: its root is malformed ({error}).") from error


def _member(expert: Any, n_classes: int, n_inputs: int) -> Any:
    expert.learner.check_fits(n_inputs, n_classes)
    if isinstance(expert.learner, Foreign):
        return ForeignMember(expert.learner.estimator, n_classes)
    return expert.learner.members[0]
