"""Storing the estimators of one table: `NetworkClassifier` and `DBNNEClassifier`."""

from typing import Any

from ringwise.exceptions import ModelError, require
from ringwise.experts.expert import Expert
from ringwise.experts.learners import Foreign, Networks
from ringwise.neural.dbnne import Trial
from ringwise.neural.ensemble import FittedMember
from ringwise.neural.members import Committee, ForeignMember
from ringwise.neural.network import NetworkClassifier


def root_of(model: Any) -> dict[str, Any]:
    """Describe what a model has learned. Members are stored, and so checked, as experts."""
    if not hasattr(model, "classes_"):
        return {}
    if isinstance(model, NetworkClassifier):
        members, figures = [model._network], {"n_iter": model.n_iter_}
    else:
        members = model._committee.members
        figures = {
            "trials": model.trials_,
            "training_error": model.training_error_,
            "diversity": model.diversity_,
        }
    learners = [
        Foreign(m.estimator) if isinstance(m, ForeignMember) else Networks((m,)) for m in members
    ]
    experts = [Expert(model.classes_, model._encoder, learner) for learner in learners]
    return {"schema": model._schema, "seed": model.seed_, "members": experts, **figures}


def restore(model: Any, root: dict[str, Any]) -> None:
    """Give an unfitted model what `root_of` described."""
    try:
        experts = root["members"]
        require(all(isinstance(expert, Expert) for expert in experts), "a member is malformed")
        classes, encoder, schema = experts[0].classes, experts[0].encoder, root["schema"]
        members = [_member(expert, len(classes), encoder.width) for expert in experts]
        if isinstance(model, NetworkClassifier):
            model._network, model.n_iter_ = members[0], root["n_iter"]
        else:
            model._committee = Committee(members)
            model.estimators_ = [FittedMember(m, schema, encoder, classes) for m in members]
            model.trials_ = [Trial(*trial) for trial in root["trials"]]
            model.training_error_, model.diversity_ = root["training_error"], root["diversity"]
        model._schema, model._encoder = schema, encoder
        model.classes_, model.seed_ = classes, root["seed"]
        model._describe_columns(schema)
    except (AttributeError, LookupError, TypeError) as error:
        raise ModelError(f"The model is damaged: its root is malformed ({error}).") from error


def _member(expert: Any, n_classes: int, n_inputs: int) -> Any:
    expert.learner.check_fits(n_inputs, n_classes)
    if isinstance(expert.learner, Foreign):
        return ForeignMember(expert.learner.estimator, n_classes)
    return expert.learner.members[0]
