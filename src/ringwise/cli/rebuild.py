"""ringwise rebuild"""

from functools import partial

from ringwise.cli.cluster import cluster
from ringwise.cli.options import Model, Scheduler, Settings, Trust
from ringwise.cli.printing import counted, progress, say
from ringwise.cli.settings import configured, parse_settings
from ringwise.exceptions import InputError


def rebuild(
    model: Model, /, *, settings: Settings = (), scheduler: Scheduler = None, trust: Trust = False
) -> None:
    """Derive a model again from its stored batches.

    Use it after an upgrade, to mend a damaged folder, or with --set to change a setting.
    """
    changes = parse_settings(settings)
    if "random_state" in changes:
        raise InputError("A model keeps its seed. For another, start a new model with --seed.")

    from ringwise.store import models

    with cluster(scheduler), progress("Rebuilding"):
        estimator = models.rebuild(model, trust, partial(configured, settings=changes))
    experts, batches = getattr(estimator, "n_experts_", 0), getattr(estimator, "batches_", ())
    say(f"Rebuilt {counted(experts, 'expert')} from {counted(len(batches), 'batch')}.")
