"""Machine code on disk follows the content of all kernels, and survives damage."""

import shutil
import subprocess
import sys
from pathlib import Path

import ringwise.kernels

CALLER = """
from ringwise.kernels.jit import kernel
from ringwise.kernels.other import value

@kernel
def answer():
    return value()
"""
OTHER = "from ringwise.kernels.jit import helper\n\n@helper\ndef value():\n    return {}\n"
ASK = "from ringwise.kernels.caller import answer as a; print(a(), len(a.stats.cache_hits))"


def test_the_cache_follows_other_files_and_mends_itself(tmp_path, monkeypatch):
    def ask():
        command = [sys.executable, "-B", "-c", ASK]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    kernels = tmp_path / "ringwise" / "kernels"
    kernels.mkdir(parents=True)
    (kernels.parent / "__init__.py").touch()
    shutil.copy(Path(ringwise.kernels.__file__).with_name("jit.py"), kernels)
    (kernels / "caller.py").write_text(CALLER)
    (kernels / "other.py").write_text(OTHER.format(1))
    assert [ask(), ask()] == [["1", "0"], ["1", "1"]]
    (kernels / "other.py").write_text(OTHER.format(2))
    assert ask() == ["2", "0"]
    with monkeypatch.context() as elsewhere:  # as for a user who cannot write to the package
        elsewhere.setenv("NUMBA_CACHE_DIR", str(tmp_path / "own"))
        assert ask() == ["2", "1"]
    (index,), (code,) = kernels.rglob("*.nbi"), kernels.rglob("*.nbc")
    for file in index, code:
        file.write_bytes(b"")
        assert ask() == ["2", "0"]


AFTER_COMPILE = """
import gc, numba
from ringwise.cli.app import main

def signatures():
    kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {(k.__name__, s) for k in kernels for s in k.signatures if hasattr(k._cache, "_stem")}

assert main(["compile"]) == 0
before, months = signatures(), [f"d/months/2025-0{n}.csv" for n in (1, 2)]
assert before
assert main(["demo", "d"]) == 0
assert main(["learn", "bills", *months, "--target", "bill", "--task", "regression"]) == 0
assert main(["predict", "bills", "d/new.csv", "--interval", "0.9", "--explain"]) == 0
assert signatures() == before, signatures() - before
"""


def test_compile_leaves_nothing_for_later_commands(tmp_path):
    run = subprocess.run([sys.executable, "-c", AFTER_COMPILE], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()[-2_000:]
