"""The program as a whole: help, exit codes, pipes and terminals."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

import ringwise
from ringwise.cli import printing
from ringwise.cli.app import COMMANDS, main

HEAVY = {"joblib", "matplotlib", "numba", "numpy", "polars", "sklearn"}


def modules_after(*lines):
    """Run commands in a new process, and return the packages that it imported."""
    script = (
        "import sys; from ringwise.cli.app import main\n"
        "assert not any(main(line.split()) for line in sys.argv[1:])\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    run = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(run.stdout.splitlines()[-1].split())


def test_help_loads_no_heavy_library():
    helps = (f"{name} --help" for name in COMMANDS)
    assert not HEAVY & modules_after("--help", "--version", *helps)


def test_help_gives_the_whole_description_and_wraps_it(shell):
    text = " ".join(shell("learn --help").out.split())
    assert "the same command can run every month" in text
    assert "estimator__C=10" in text


def test_using_a_model_loads_no_scikit_learn(model):
    loaded = modules_after("predict m new.csv --proba --explain", "show m", "score m new.csv")
    assert not {"sklearn", "matplotlib", "pandas", "distributed"} & loaded


def test_version_and_unknown_command(shell):
    assert shell("--version").out.strip() == ringwise.__version__
    assert 'Did you mean "learn"?' in shell.refused("lern")


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (OSError(28, "No space left on device"), 1, "Error: No space left on device.\n"),
        (RuntimeError("two\nlines"), 1, "Error: RuntimeError: two lines"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_other_failures_show_no_traceback(shell, monkeypatch, capsys, error, code, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("ringwise.store.reading.open_model", fail)
    assert main(["show", "m"]) == code
    assert capsys.readouterr().err.startswith(message)


@pytest.mark.parametrize(
    ("line", "status", "level", "code"),
    [
        ("predict m blank.csv", 0, "warning", "changed-columns"),
        ("predict m blank.csv --strict", 2, "error", "changed-columns"),
        ("check m blank.csv --strict", 2, "error", "changed-columns"),
        ("learn m unready.csv", 0, "warning", "doubtful-outcomes"),
        ("learn m unready.csv --strict", 2, "error", "doubtful-outcomes"),
        ("learn m jan.csv --batch again", 0, "warning", "repeated-rows"),
        ("score m jan.csv", 0, "warning", "repeated-rows"),
        ("predict m new.csv -o out.csv", 0, "note", "note"),
        ("predict m absent.csv", 2, "error", "input"),
        ("show absent", 2, "error", "model"),
        ("show m --colour", 2, "error", "usage"),
    ],
)
def test_with_json_every_message_has_a_code(model, month, capsys, line, status, level, code):
    month("blank", 200).with_columns(bill=None).write_csv("blank.csv")
    month("unready", 200).with_columns(churn=pl.lit("stays")).write_csv("unready.csv")
    assert main([*line.split(), "--json"]) == status
    messages = list(map(json.loads, capsys.readouterr().err.splitlines()))
    assert (level, code) in [(each["level"], each["code"]) for each in messages]


def test_a_closed_pipe_ends_quietly(model):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "ringwise", "predict", "m", "new.csv"]
    run = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.parametrize("terminal", [False, True])
def test_a_progress_bar_appears_only_on_a_terminal(monkeypatch, capsys, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with printing.progress("Learning [bold]", 4) as advance:
        advance(3)
    out, err = capsys.readouterr()
    assert (out, "Learning [bold]" in err, "3/4" in err) == ("", terminal, terminal)
