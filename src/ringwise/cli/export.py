"""ringwise export"""

from pathlib import Path

from ringwise.cli.options import Model, Trust
from ringwise.cli.printing import say


def export(model: Model, destination: Path, /, *, trust: Trust = False) -> None:
    """Write a copy of a model that can only predict.

    It is smaller, because it lacks the stored batches. It is not anonymous: it still holds the
    rows that predictions are compared with, and what the experts learned.

    Parameters
    ----------
    destination
        The folder of the copy.
    """
    from ringwise.store import models

    models.export(model, destination, trust=trust)
    say(f"Wrote {destination}. It can only predict, and still holds some training rows' values.")
