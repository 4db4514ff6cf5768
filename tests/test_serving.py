"""Exported models in MLflow: behind its server on the loopback address, and in this process."""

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
import pandas as pd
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


def exported(model, folder, *flags):
    ringwise.save(model, folder / "model")
    assert main(["export", str(folder / "model"), str(folder / "served"), "--mlflow", *flags]) == 0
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
    from mlflow.pyfunc import load_model

    X = rows()[0]
    model = ringwise.AdaptiveRegressor(random_state=0).fit(X.drop("spend"), X["spend"])
    frame = pd.DataFrame(RECORDS).drop(columns="spend")
    answers = load_model(exported(model, tmp_path)).predict(frame, {"interval": 0.8})
    np.testing.assert_allclose(answers[["lower", "upper"]], model.predict_interval(RECORDS, 0.8))


def served(folder):
    from mlflow.pyfunc import load_model

    return load_model(folder)


def post(model, body):
    """Call the function behind /invocations with JSON, or with CSV text."""
    from mlflow.pyfunc.scoring_server import invocations

    kind, text = (
        ("text/csv", body) if isinstance(body, str) else ("application/json", json.dumps(body))
    )
    response = invocations(text, kind, model, model.metadata.get_input_schema()).response
    return pd.DataFrame(json.loads(response)["predictions"])


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """A frame with a column of every type, the model that learned it, and that model in MLflow."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "visits": rng.integers(9, size=90),
            "member": rng.random(90) < 0.5,
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=90), "D"),
            "zip": pd.Categorical(rng.choice(["01001", "20002"], 90)),
            "shop": 10**17 + rng.integers(2, size=90),
        }
    )
    y = X.visits + 2 * X.member + 2 * X.zip.cat.codes + 2 * (X.shop % 2) > 7
    model = ringwise.AdaptiveClassifier("forest", categorical_features=["shop"], random_state=0)
    model.fit(X, y).change_columns(rename={"visits": "calls"})
    return X, model, served(exported(model, tmp_path_factory.mktemp("shops")))


def records(X):
    return json.loads(X.to_json(orient="records", date_format="iso"))


@pytest.mark.parametrize(
    "send",
    [
        lambda model, X: model.predict(X),
        lambda model, X: model.predict(X.to_numpy()),
        lambda model, X: model.predict(X.rename(columns={"visits": "calls"}).assign(note="a")),
        lambda model, X: post(model, X.to_csv(index=False)),
        lambda model, X: post(model, {"dataframe_records": records(X)}),
        lambda model, X: post(model, {"inputs": records(X)}),
        lambda model, X: post(model, {"instances": records(X)}),
    ],
    ids=["frame", "array", "new name", "csv", "records", "inputs", "instances"],
)
@pytest.mark.parametrize("n_rows", [1, 20])
def test_every_form_of_request_gets_the_models_probabilities(shops, send, n_rows):
    X, model, in_mlflow = shops
    answers = send(in_mlflow, X[:n_rows])
    np.testing.assert_allclose(answers[["p_False", "p_True"]], model.predict_proba(X[:n_rows]))


@pytest.mark.parametrize(
    ("form", "without", "added", "cause"),
    [
        ("dataframe_records", "member", {"membr": True}, "Record 1 .* 'membr' in place of"),
        ("dataframe_records", "visits", {"calls": 3}, "in place of the column"),
        ("dataframe_records", "shop", {"shop": None}, "'shop' arrived as floats"),
        ("inputs", "member", {}, "Record 1 .* lacks the column 'member'"),
        ("instances", "member", {}, "length of values"),
    ],
)
def test_one_faulty_record_is_refused(shops, form, without, added, cause):
    from mlflow.exceptions import MlflowException

    X, _, in_mlflow = shops
    sent = records(X[:3])
    del sent[1][without]
    sent[1] |= added
    with pytest.raises(MlflowException, match=cause) as error:
        post(in_mlflow, {form: sent})
    assert error.value.get_http_status_code() == 400


def test_the_metadata_and_requirements(shops):
    _, model, in_mlflow = shops
    assert in_mlflow.metadata.metadata["fingerprint"] == model.fingerprint_
    assert in_mlflow.metadata.metadata["columns"] == ["calls", "member", "joined", "zip", "shop"]


def test_an_input_schema_keeps_codes_that_csv_would_change(tmp_path, capsys):
    X = pd.DataFrame({"code": ["038.1", "038.10", "NA"] * 20})
    model = ringwise.AdaptiveClassifier("forest", random_state=0).fit(X, ["a", "b", "c"] * 20)
    folder = exported(model, tmp_path / "plain")
    assert "pyarrow==" in (folder / "requirements.txt").read_text()
    said = capsys.readouterr().err
    assert "reads 'NA' in column 'code'" in said
    assert "--input-schema" in said
    typed = served(exported(model, tmp_path / "typed", "--input-schema"))
    assert "--input-schema" not in capsys.readouterr().err
    assert post(typed, "code\n038.1\n038.10\n").prediction.tolist() == ["a", "b"]


def test_a_killed_export_leaves_rows_only_where_the_next_one_removes_them(model, tmp_path):
    def killed(*arguments, **keywords):
        raise KeyboardInterrupt

    ringwise.save(model, tmp_path / "model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mlflow.pyfunc.save_model", killed)
        patch.setattr("ringwise.serving._remove_export", lambda destination: None)
        assert main(["export", str(tmp_path / "model"), str(tmp_path / "served"), "--mlflow"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "served"]
    assert list((tmp_path / "served").rglob("*.npz"))
    folder = exported(model, tmp_path)
    assert {file.relative_to(folder).parts[0] for file in folder.rglob("*.npz")} == {"data"}


def test_a_copy_from_an_earlier_release_is_served():
    from ringwise.serving import _load_pyfunc

    fixtures = Path(__file__).parent / "store" / "format-2"
    X, copy = pd.read_csv(fixtures / "rows.csv"), fixtures / "predict-only"
    answers = _load_pyfunc(copy).predict(X).filter(like="p_")
    np.testing.assert_allclose(answers, ringwise.load(copy).predict_proba(X))
