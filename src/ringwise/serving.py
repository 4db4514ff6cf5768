"""A model as MLflow serves it: a folder with a predict-only copy, and the loader that opens it.

Exported models name this module, so it must keep its name and `_load_pyfunc`.
"""

import os
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from ringwise import __version__
from ringwise.exceptions import InputError, ModelError
from ringwise.inspection.output import OutputOptions, answer_columns
from ringwise.model.model import Model
from ringwise.store import models
from ringwise.store.reading import open_model
from ringwise.tables.estimator import check_number

_TYPES = {"number": "double", "category": "string", "date": "string", "blank": "string"}
#: Besides Ringwise itself, those whose versions bear on the answers or on the requests.
_PINNED = ("mlflow-skinny", "numba", "numpy", "pandas", "polars")


def export_to_mlflow(source: Path, destination: Path, trust: bool, until: str | None) -> None:
    """Write an MLflow model. It appears whole or not at all."""
    try:
        from mlflow import pyfunc
    except ImportError:
        raise InputError("--mlflow needs MLflow: pip install 'ringwise[mlflow]'.") from None
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} exists. An MLflow model needs a new or empty folder.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=destination.parent) as draft:
        copy, whole = Path(draft) / "model", Path(draft) / "mlflow"
        models.export(source, copy, trust, until)
        try:
            model = _opened(copy)
        except ModelError:
            raise InputError(
                "The model holds an estimator of your own, which a server could load only by "
                "trusting it. Export a model with a built-in expert."
            ) from None
        pyfunc.save_model(
            os.fspath(whole),
            loader_module=__name__,
            data_path=os.fspath(copy),
            signature=_signature(model),
            pip_requirements=[f"ringwise=={__version__}", *(f"{n}=={version(n)}" for n in _PINNED)],
        )
        shutil.rmtree(destination, ignore_errors=True)
        whole.rename(destination)


def _opened(path: str | Path) -> Model:
    model = open_model(path).model
    assert model is not None  # an empty model is not exported
    return model


def _signature(model: Model) -> Any:
    """No column is `required`, since to MLflow that also means that it has no blanks."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    columns = zip(model.schema.names, model.schema.kinds, strict=True)
    inputs = Schema([ColSpec(_TYPES[kind], name, required=False) for name, kind in columns])
    outputs: list[Any] = [
        ColSpec(_output_type(each.dtype), each.name)
        for each in _Served(model).answers(dict.fromkeys(model.schema.names), 0, 0.0)
    ]
    params = [ParamSpec("reasons", "long", 0)]
    params += [ParamSpec("interval", "double", 0.0)] * model.task.has_intervals
    return ModelSignature(inputs, Schema(outputs), ParamSchema(params))


def _output_type(kind: pl.DataType) -> str:
    named = {"boolean": kind == pl.Boolean, "long": kind.is_integer(), "double": kind.is_float()}
    return next((name for name, fits in named.items() if fits), "string")


class _Served:
    """Answers with the columns of `ringwise predict --proba`."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def answers(self, X: Any, reasons: int, interval: float) -> list[pl.Series]:
        check_number("reasons", reasons, 0, whole=True)
        if interval:
            check_number("interval", interval, 0.001, 0.999)
        positive = self.model.class_of_interest()
        return answer_columns(
            self.model, X, OutputOptions(True, interval or None, False, reasons, positive)
        )

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        import pandas as pd
        from mlflow.exceptions import MlflowException

        outputs = params or {}
        try:
            columns = self.answers(
                model_input, outputs.get("reasons", 0), outputs.get("interval", 0)
            )
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return pd.DataFrame({column.name: column.to_numpy() for column in columns})


def _load_pyfunc(path: str) -> _Served:
    """Open a model for `mlflow.pyfunc.load_model`."""
    return _Served(_opened(path))
