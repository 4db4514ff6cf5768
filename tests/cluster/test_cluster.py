"""On a real cluster, results equal the local ones bit for bit."""

import json
import os
import pickle
import signal
import socket
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from joblib import parallel_config
from samples import accounts, both_estimators, customers

import ringwise
from ringwise import _parallel
from ringwise.cli import answers
from ringwise.cli.app import main
from ringwise.experiments.incremental import problems, study
from ringwise.experiments.runs import Run
from ringwise.reading import files, remote

distributed = pytest.importorskip("distributed")

FILES = [f"part{number}.csv" for number in range(6)]
LEARN = f"{' '.join(FILES)} --target y --seed 0"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside six files, and return its output."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(FILES):
        X, y = customers(100, seed, towns=("Leeds", f"town {seed}"))
        # The workers must be told of a column whose kind only the third file settles.
        X.with_columns(late=pl.lit("new" if seed > 1 else None), y=y).write_csv(name)

    def output(line, code=0):
        capsys.readouterr()
        assert main(line.split()) == code, capsys.readouterr().err
        return capsys.readouterr()[bool(code)]

    return output


@pytest.fixture
def there(client):
    """The option that sends a command to the cluster. The test fails if no work gets there."""

    def executed():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    client.wait_for_workers(2)
    before = executed()
    yield f"--scheduler {client.scheduler.address}"
    assert executed() != before


@pytest.fixture
def opened(monkeypatch):
    """The files that this process, and not a worker, has opened."""
    paths, open_table = [], files.open_table
    monkeypatch.setattr(
        files,
        "open_table",
        lambda path, *how, **more: paths.append(path) or open_table(path, *how, **more),
    )
    return paths


def on_submit(monkeypatch, action):
    submit = _parallel._submit

    def watched(client, task, value, *others):
        future = submit(client, task, value, *others)
        action(task, future)
        return future

    monkeypatch.setattr(_parallel, "_submit", watched)


def stored(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("*/*")}


def without_times(value):
    if isinstance(value, dict):
        return {key: without_times(item) for key, item in value.items() if "seconds" not in key}
    return list(map(without_times, value)) if isinstance(value, list) else value


@both_estimators
def test_fit_and_predict_under_joblibs_backend(client, there, kind):
    X, y = customers(600, 0)
    months = np.arange(600) // 100
    local = kind(random_state=0).fit(X, y, batches=months)
    with parallel_config(backend="dask", client=client):
        spread = kind(random_state=0).fit(X, y, batches=months)
        proba = spread.predict_proba(X)
    assert np.array_equal(proba, local.predict_proba(X))
    assert spread.history_.equals(local.history_)


@pytest.mark.filterwarnings("ignore::ringwise.RingwiseWarning")
@pytest.mark.parametrize("kind", [ringwise.AdaptiveClassifier, ringwise.AdaptiveRegressor])
def test_the_long_run_expert_edits_and_views(client, there, kind):
    X, y = accounts(1_500, 0)
    X, is_amount = X.with_row_index("id"), kind is ringwise.AdaptiveRegressor
    y = X["debt"].to_numpy() * (1 + (y == "yes")) if is_amount else y

    def story():
        model = kind(id_column="id", random_state=0)
        model.fit(X, y, np.arange(1_500) // 500, sample_weight=1 + np.arange(1_500) % 2)
        model.forget_rows([3, 700])
        model.update_labels([1_200], y[:1])
        answers = model.predict_interval(X) if is_amount else model.predict_proba(X)
        reasons = model.reasons(X[:3]).rows()
        return model.fingerprint_, answers.tobytes(), reasons, model.check(X).expected

    local = story()
    with parallel_config(backend="dask", client=client):
        assert story() == local


def test_learn_has_workers_read_the_files_after_the_first(run, there, opened):
    told = run(f"learn spread {LEARN} --json {there}")
    assert opened == FILES[:1]
    assert told == run(f"learn local {LEARN} --json")
    assert stored("spread") == stored("local") != {}


def test_predict_has_workers_read_partitions_and_sends_the_model_once(
    run, there, opened, monkeypatch
):
    run(f"learn m {LEARN}")
    command = f"predict m {' '.join(FILES)} --proba --explain --keep town"
    local, tasks = run(command), []
    opened.clear()
    on_submit(monkeypatch, lambda task, _: tasks.append(task))
    assert run(f"{command} {there}") == local
    assert (opened, tasks.count(pickle.loads)) == ([], 1)

    # Now the workers find other files at those paths, as they might on another machine.
    monkeypatch.setattr(answers, "locate", lambda path: remote.FileReference(__file__, 1, b""))
    tasks.clear()
    assert run(f"{command} {there}") == local
    assert (opened, tasks.count(pickle.loads)) == (FILES, 1)


def test_a_bad_file_gets_the_same_message(run, there):
    Path(FILES[4]).write_text("spend,age,town,late,y\nlots,1,York,,stay\n")
    message = run(f"learn m {LEARN} {there}", code=2)
    assert "Error: part4.csv, row 2, column 'spend': 'lots'" in message
    assert not Path("m").exists()


@pytest.mark.parametrize(
    "command",
    [
        "compare part2.csv --folds 3 --repeats 1 --jobs 1 --method adaptive --method dbnne",
        f"backtest {' '.join(FILES[:3])} --method bod",
    ],
    ids=["compare", "backtest"],
)
def test_evaluations(run, there, command):
    local, spread = (json.loads(run(f"{command} --target y --json {how}")) for how in ("", there))
    assert without_times(spread) == without_times(local)
    assert len(local["scores"]) > 1


def test_reproduce_diversity(run, there, monkeypatch):
    monkeypatch.setattr("ringwise.report.paper_diversity.page", lambda *_: BlankPage())
    Path("data/uci").mkdir(parents=True)
    X, y = customers(20, 0)
    X.with_columns(pl.Series("class", y)).write_csv("data/uci/glass.csv.gz", compression="gzip")
    command = "reproduce diversity --quick --data data --jobs 1"
    assert run(f"{command} -o spread {there}") == run(f"{command} -o local")
    assert records("spread") == records("local") != {}


class BlankPage:
    """Drawing takes longer than the experiment, and no cluster has a part in it."""

    write = write_figures = staticmethod(lambda _: None)


def records(folder):
    parts = Path(folder, "parts").iterdir()
    return {path.name: without_times(json.loads(path.read_bytes())) for path in parts}


def test_reproduce_incremental(client, there, tmp_path):
    pools, _ = problems.load(tmp_path)
    small = replace(problems.PROBLEMS["spirals"], n_train=200, n_test=200, q=10)
    parts = [study.StudyJob("spirals", "curves", repeat, small) for repeat in range(2)]
    work = partial(study.run_part, pools)
    local = Run(tmp_path / "local", n_jobs=1).records(work, parts)
    with parallel_config(backend="dask", client=client):
        spread = Run(tmp_path / "spread").records(work, parts)
    assert without_times(spread) == without_times(local) != []


def test_an_unreachable_scheduler_leaves_the_model_unchanged(run, monkeypatch):
    run(f"learn m {FILES[0]} --target y")
    before = stored("m")
    monkeypatch.setattr("ringwise.cli.cluster.PATIENCE", 0.5)
    with socket.socket() as closed:  # bound but not listening, so no one else can be there
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = run(f"learn m {FILES[1]} --scheduler {address}", code=2)
    assert message == f"Error: No Dask scheduler answers at {address}.\n"
    assert stored("m") == before
    assert ringwise.load("m").batches_ == ["part0"]


def test_a_worker_killed_mid_run_loses_nothing(run, client, there, monkeypatch):
    run(f"learn local {LEARN}")
    workers, numbers, killed = client.run(os.getpid), count(), []

    def kill_the_holder(task, future):
        """Kill a worker that holds a finished result which has not been fetched yet."""
        if task is not pickle.loads and next(numbers) >= 12 and not killed:
            distributed.wait(future)
            killed.append(workers[client.who_has([future])[future.key][0]])
            os.kill(killed[0], signal.SIGKILL)

    on_submit(monkeypatch, kill_the_holder)
    run(f"learn spread {LEARN} {there}")
    assert killed
    assert stored("spread") == stored("local")
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()
