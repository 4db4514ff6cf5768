"""ringwise rebuild"""

from ringwise.cli.cluster import cluster
from ringwise.cli.options import Model, Scheduler, Settings, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.cli.settings import configured, parse_settings
from ringwise.cli.stored import editing_fitted


def rebuild(
    model: Model, /, *, settings: Settings = (), scheduler: Scheduler = None, trust: Trust = False
) -> None:
    """Derive a model again from its stored batches: after an upgrade, or with other settings."""
    changes = parse_settings(settings)
    with cluster(scheduler), editing_fitted(model, trust) as edit, progress("Rebuilding"):
        estimator = configured(edit.model, changes)
        estimator.rebuild()
        edit.commit(estimator, edit.notes)
    experts, batches = estimator.n_experts_, len(estimator.batches_)
    say(f"Rebuilt {counted(experts, 'expert')} from {counted(batches, 'batch')}.")
