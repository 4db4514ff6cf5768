"""Serving with MLflow: exporting a predict-only copy as an MLflow model, and loading it again.

Exported models name this module, so it must keep its name and `_load_pyfunc`.

By default the signature has no input schema. MLflow enforces one before the model sees a request:
it would refuse integers, Booleans, dates and categoricals, and would drop misspelled columns.
"""

import os
import shutil
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ringwise import __version__
from ringwise._files import user_files
from ringwise.exceptions import InputError, ModelError, warn
from ringwise.inspection.output import OutputOptions, answer_columns
from ringwise.log.lags.prediction import RowsAhead
from ringwise.model.model import Model
from ringwise.reading.requests import checked_request, input_columns
from ringwise.store import models
from ringwise.store.reading import open_model
from ringwise.tables.cells import listed
from ringwise.tables.estimator import check_number
from ringwise.tables.spellings import plain_spelling

if TYPE_CHECKING:
    import pandas as pd

#: The libraries whose versions affect predictions, or how requests are parsed.
_PINNED = ("mlflow-skinny", "numba", "numpy", "pandas", "polars", "pyarrow")
#: MLflow needs a default for each parameter. This one stands for `ahead=None`.
_AHEAD_BY_DATE = -1
#: The folder inside the destination in which an export is assembled.
_DRAFT = "unfinished-ringwise-export"
#: What MLflow writes. MLmodel comes last, because a folder without it cannot be loaded.
_MLFLOW_FILES = ("data", "conda.yaml", "python_env.yaml", "requirements.txt", "MLmodel")


def export_to_mlflow(
    source: Path, destination: Path, trust: bool, until: str | None, input_schema: bool = False
) -> None:
    """Write an MLflow model. With `input_schema`, its signature lists the input columns."""
    try:
        from mlflow import pyfunc
    except ImportError:
        raise InputError("--mlflow needs MLflow: pip install 'ringwise[mlflow]'.") from None
    with _assembling(destination) as draft:
        models.export(source, draft / "model", trust, until)
        try:
            served = _load_pyfunc(draft / "model")
        except ModelError:
            raise InputError(
                "The model holds an estimator of your own, which a server could load only by "
                "trusting it. Export a model with a built-in expert."
            ) from None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*input.example")  # it would hold a training row
            pyfunc.save_model(
                os.fspath(draft / "mlflow"),
                loader_module=__name__,
                data_path=os.fspath(draft / "model"),
                signature=_signature(served, input_schema),
                pip_requirements=list(_requirements()),
                metadata=_metadata(served.model),
            )
    _warn_of_csv_losses(served.model, reads_text=input_schema)


@contextmanager
def _assembling(destination: Path) -> Iterator[Path]:
    """Yield a draft folder, and then move the files in its subfolder "mlflow" to `destination`.

    The draft holds training rows. It lies inside the destination, so that a killed export leaves
    no rows anywhere else, and the next export to the same place removes them.
    """
    draft, is_new = destination / _DRAFT, not destination.exists()
    if draft.is_dir():
        _remove_export(destination)
    if destination.is_file() or user_files(destination):
        raise InputError(f"{destination} exists. An MLflow model needs a new or empty folder.")
    draft.mkdir(parents=True)
    try:
        yield draft
        for entry in sorted((draft / "mlflow").iterdir(), key=lambda path: path.name == "MLmodel"):
            entry.rename(destination / entry.name)
        shutil.rmtree(draft)
    except BaseException:
        with suppress(OSError):
            _remove_export(destination)
            if is_new:
                destination.rmdir()
        raise


def _remove_export(destination: Path) -> None:
    for name in (*reversed(_MLFLOW_FILES), _DRAFT):
        if (path := destination / name).is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _requirements() -> Iterator[str]:
    yield f"ringwise=={__version__}"
    for name in _PINNED:
        try:
            yield f"{name}=={version(name)}"
        except PackageNotFoundError:  # the server needs it, but exporting does not
            yield name


def _metadata(model: Model) -> dict[str, Any]:
    return {
        "fingerprint": model.fingerprint,
        "ringwise_version": __version__,
        "columns": [column.name for column in input_columns(model.schema)],
        "constraints": model.constraints.sentences(model.schema, model.classes),
    }


def _signature(served: "_ServedModel", with_inputs: bool) -> Any:
    from mlflow import types
    from mlflow.models import ModelSignature

    model = served.model
    # No input is `required`, because to MLflow that also means that it has no missing values.
    inputs: list[Any] = [
        types.ColSpec("double" if column.kind == "number" else "string", name, required=False)
        for column in input_columns(model.schema)
        for name in (column.name, *column.aliases)
    ]
    exposure = model.constraints.exposure
    row = {name: 1.0 if at == exposure else None for at, name in enumerate(model.schema.names)}
    example = served.predictions(row, {})
    outputs: list[Any] = [types.ColSpec(_output_type(each.dtype), each.name) for each in example]
    params = [types.ParamSpec("reasons", "long", 0)]
    if model.lagger:
        params.append(types.ParamSpec("ahead", "long", _AHEAD_BY_DATE))
    if model.task.has_intervals:
        params.append(types.ParamSpec("interval", "double", 0.0))
    return ModelSignature(
        types.Schema(inputs) if with_inputs else None,
        types.Schema(outputs),
        types.ParamSchema(params),
    )


def _output_type(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "long" if dtype.is_integer() else "double"
    return "boolean" if dtype == pl.Boolean else "string"


def _warn_of_csv_losses(model: Model, reads_text: bool) -> None:
    """Name the categories that do not survive a CSV request, which MLflow reads with pandas."""
    import pandas as pd

    for name, vocabulary in zip(model.schema.names, model.vocabularies, strict=False):
        known = pd.Series(sorted(vocabulary.known), dtype=object)
        parsed = pd.read_csv(StringIO(known.to_frame("x").to_csv()), dtype=str)["x"]
        if blanks := known[parsed.isna()].tolist():
            warn(
                f"In a CSV request, MLflow reads {listed(blanks)} in column {name!r} as a missing "
                "value, although the model learned it as a category. Send JSON instead."
            )
        if not reads_text and (codes := _changed_as_numbers(known)):
            warn(
                f"In a CSV request, MLflow reads the codes {listed(codes)} in column {name!r} as "
                "numbers, which changes them. Send JSON instead, or export with --input-schema."
            )


def _changed_as_numbers(categories: "pd.Series") -> list[str]:
    """Find the codes that a number cannot stand for, such as 1E5, or 38.1 beside 38.10."""
    import pandas as pd

    codes = categories[np.isfinite(pd.to_numeric(categories, errors="coerce"))].tolist()
    counts = Counter(map(plain_spelling, codes))
    return [code for code in codes if counts[plain_spelling(code)] > 1 or "e" in code.lower()]


class _ServedModel:
    """What MLflow calls. It returns the columns of `ringwise predict --proba`."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def predictions(self, X: Any, params: Mapping[str, Any]) -> list[pl.Series]:
        reasons, interval = params.get("reasons", 0), params.get("interval", 0)
        check_number("reasons", reasons, 0, whole=True)
        if interval:
            check_number("interval", interval, 0.001, 0.999)
        positive = self.model.class_of_interest()
        options = OutputOptions(
            proba=True, interval=interval or None, reasons=reasons, positive=positive
        )
        ahead = params.get("ahead", _AHEAD_BY_DATE)
        if ahead != _AHEAD_BY_DATE:
            check_number("ahead", ahead, 0, whole=True)
            X = RowsAhead(X, ahead)
        return answer_columns(self.model, X, options)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> "pd.DataFrame":
        import pandas as pd

        try:
            columns = self.predictions(
                checked_request(model_input, self.model.schema), params or {}
            )
        except InputError as error:
            raise _request_error().invalid_parameter_value(str(error)) from None
        return pd.DataFrame({column.name: column.to_numpy() for column in columns})


@cache
def _request_error() -> Any:
    """Return the class of error for a bad request. A server turns it into status 400."""
    from mlflow.exceptions import MlflowException

    return type("RequestError", (MlflowException, InputError), {})


def _load_pyfunc(path: str | Path) -> _ServedModel:
    """Open a model for `mlflow.pyfunc.load_model`."""
    model = open_model(path).model
    assert model is not None  # an empty model is not exported
    return _ServedModel(model)
