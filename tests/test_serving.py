"""An exported model behind MLflow's own server, on this machine's loopback address."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import customers

import ringwise
from ringwise.cli.app import main

pytestmark = pytest.mark.filterwarnings("ignore")
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
RECORDS = [
    {"spend": 1, "age": None, "town": "York", "joined": "2024-02-03"},
    {"spend": -0.5, "age": 0.25, "town": "Atlantis", "joined": "2024-06-01T12:30:00"},
    {"spend": None, "age": None, "town": None, "joined": None},
]


@pytest.fixture(scope="module", autouse=True)
def no_telemetry():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in QUIET.items():
            patch.setenv(name, value)
        pytest.importorskip("mlflow")
        yield


def rows():
    X, y = customers(200, 0)
    return X.with_columns(joined=np.datetime64("2024-01-01") + np.arange(200) * 7 % 190), y


def exported(model, folder):
    ringwise.save(model, folder / "model")
    assert main(["export", str(folder / "model"), str(folder / "served"), "--mlflow"]) == 0
    return folder / "served"


def ask(port, body=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    if body is None:
        connection.request("GET", "/ping")
    else:
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/invocations", json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


@pytest.fixture(scope="module")
def model():
    return ringwise.AdaptiveClassifier(random_state=0).fit(*rows())


@pytest.fixture(scope="module")
def port(model, tmp_path_factory):
    folder = exported(model, tmp_path_factory.mktemp("mlflow"))
    assert not [file for file in folder.rglob("*") if file.suffix in (".pkl", ".pickle", ".py")]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"models serve -m served --env-manager local -h 127.0.0.1 -p {port}".split()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        [sys.executable, "-m", "mlflow", *command],
        cwd=folder.parent,
        env=os.environ | {"PATH": path},
        start_new_session=True,
    ) as server:
        try:
            for _ in range(600):
                with suppress(OSError):
                    if server.poll() is not None or ask(port):
                        break
                time.sleep(0.2)
            yield port
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def test_the_server_answers_as_the_model_does(model, port):
    status, text = ask(port, {"dataframe_records": RECORDS, "params": {"reasons": 2}})
    assert status == 200, text
    answers = pl.DataFrame(json.loads(text)["predictions"])
    np.testing.assert_allclose(answers["p_leave", "p_stay"], model.predict_proba(RECORDS))
    assert answers["prediction"].to_list() == model.predict(RECORDS).tolist()
    np.testing.assert_allclose(answers["effect_1"], model.reasons(RECORDS, 1)["effect"])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"spend": 1}, "lacks the column 'age'"),
        (RECORDS[0] | {"joined": "soon"}, "'soon'"),
        (RECORDS[0] | {"spend": "lots"}, "lots"),
    ],
)
def test_a_bad_request_is_told_why(port, record, cause):
    status, text = ask(port, {"dataframe_records": [record]})
    assert (status, cause in text) == (400, True), text


def test_a_regressor_gives_intervals(tmp_path):
    import pandas as pd
    from mlflow.pyfunc import load_model

    X = rows()[0]
    model = ringwise.AdaptiveRegressor(random_state=0).fit(X.drop("spend"), X["spend"])
    frame = pd.DataFrame(RECORDS).drop(columns="spend")
    answers = load_model(exported(model, tmp_path)).predict(frame, {"interval": 0.8})
    np.testing.assert_allclose(answers[["lower", "upper"]], model.predict_interval(RECORDS, 0.8))
