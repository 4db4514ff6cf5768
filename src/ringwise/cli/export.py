"""ringwise export"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ringwise.cli.options import Flag, ModelPath, Trust
from ringwise.cli.printing import note, say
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
    input_schema: Flag = False,
    trust: Trust = False,
) -> None:
    """Write a copy of a model that can only predict.

    The copy is smaller, because it lacks the stored batches. It is not anonymous: it still holds
    some training rows, what the experts learned from all of them, and a summary of the history of
    each entity.

    Parameters
    ----------
    destination
        The folder of the copy.
    until
        Export the model as it was after this batch. Later labels, erasures and dropped columns
        still apply.
    mlflow
        Wrap the copy as an MLflow model, with a signature and its requirements.
    input_schema
        With --mlflow, also list the input columns and their types in the signature, as some model
        registries require. MLflow then accepts only floats for numbers, and only text for
        categories and dates.
    """
    if (ending := destination.suffix.lower()) in _OTHER_FORMATS:
        raise InputError(
            f"export writes a folder that Ringwise reads, not a file in the {ending[1:]} format. "
            "Choose a name without that ending."
        )
    if input_schema and not mlflow:
        raise InputError("--input-schema applies only to an MLflow model. Pass --mlflow too.")

    from ringwise.serving import export_to_mlflow
    from ringwise.store import models

    if mlflow:
        export_to_mlflow(model, destination, trust, until, input_schema)
        note(
            "Send every column in every record. If only some of the dataframe_records in a request "
            "lack a column, MLflow fills it with blanks before the model can notice."
        )
    else:
        models.export(model, destination, trust, until)
    say(f"Wrote {destination}. It can only predict, and still holds some training rows' values.")
