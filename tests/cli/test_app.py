"""The program as a whole: help, exit codes, pipes and terminals."""

import os
import subprocess
import sys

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
