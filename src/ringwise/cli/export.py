"""ringwise export"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.options import Flag, ModelPath, Trust
from ringwise.cli.printing import say
from ringwise.exceptions import InputError

_OTHER_FORMATS = {
    ".onnx",
    ".pmml",
    ".pkl",
    ".pickle",
    ".joblib",
    ".skops",
    ".h5",
    ".pt",
    ".zip",
    ".json",
}


def export(
    model: ModelPath,
    destination: Path,
    /,
    *,
    until: Annotated[str | None, Parameter(metavar="BATCH")] = None,
    mlflow: Flag = False,
    trust: Trust = False,
) -> None:
    """Write a copy of a model that can only predict.

    It is smaller, because it lacks the stored batches. It is not anonymous: it still holds the
    rows that predictions are compared with, and what the experts learned.

    Parameters
    ----------
    destination
        The folder of the copy.
    until
        Give the model as it stood after this batch, with the labels, erasures and dropped columns
        that have come since.
    mlflow
        Wrap the copy as an MLflow model, with a signature and its requirements.
    """
    if (ending := destination.suffix.lower()) in _OTHER_FORMATS:
        raise InputError(
            f"export writes a folder that Ringwise reads, not a file in the {ending[1:]} format. "
            "Choose a name without that ending."
        )

    from ringwise.serving import export_to_mlflow
    from ringwise.store import models

    (export_to_mlflow if mlflow else models.export)(model, destination, trust, until)
    say(f"Wrote {destination}. It can only predict, and still holds some training rows' values.")
