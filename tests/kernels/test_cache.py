"""Cached machine code follows the source that it depends on, and survives damage."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ringwise.kernels

CALLER = """
from ringwise.kernels.jit import kernel
from ringwise.kernels.middle import value

@kernel
def times(number):
    return number * value()
"""
MIDDLE = """
from ringwise.kernels import constants
from ringwise.kernels.jit import helper

@helper
def value():
    return constants.VALUE
"""


class Package:
    """A small copy of the kernels package, whose one kernel runs in a new process each time."""

    def __init__(self, root, value):
        self.root, self.kernels = root, root / "ringwise" / "kernels"
        self.kernels.mkdir(parents=True)
        (root / "ringwise" / "__init__.py").touch()
        for name in "jit.py", "cache.py":
            shutil.copy(Path(ringwise.kernels.__file__).with_name(name), self.kernels)
        (self.kernels / "caller.py").write_text(CALLER)
        (self.kernels / "middle.py").write_text(MIDDLE)
        self.set(value)

    def set(self, value):
        (self.kernels / "constants.py").write_text(f"VALUE = {value}")

    def times(self, number, before=""):
        code = f"""{before}
from ringwise.kernels.caller import times
print(times({number}), "loaded" if times.stats.cache_hits else "compiled")"""
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return Package(tmp_path / "first", 2)


def test_only_a_change_to_an_imported_file_compiles_again(package):
    assert package.times(1) == "2 compiled"
    (package.kernels / "unrelated.py").write_text("VALUE = 0")
    assert package.times(1) == "2 loaded"
    package.set(3)
    assert package.times(1) == "3 compiled"
    assert len(list(package.kernels.rglob("*.nbc"))) == 1


def test_damaged_files_never_give_another_signatures_code(package):
    assert package.times(1) == "2 compiled"
    (index,) = package.kernels.rglob("*.nbi")
    index.write_bytes(b"")
    nearly_full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert package.times(1.5, before=nearly_full) == "3.0 compiled"
    assert package.times(1.5) == "3.0 compiled"
    assert [package.times(1), package.times(1)] == ["2 compiled", "2 loaded"]


def test_versions_and_paths_share_a_folder_that_may_be_read_only(package, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(shared := tmp_path / "shared"))
    assert package.times(1) == "2 compiled"
    assert Package(tmp_path / "newer", 3).times(1) == "3 compiled"
    for folder in shared, shared / "ringwise":
        folder.chmod(0o555)
    assert Package(tmp_path / "moved", 2).times(1) == "2 loaded"


def test_an_untested_numba_uses_its_own_cache_and_still_sees_changes(package):
    newer = "import numba; numba.version_info = numba.version_info._replace(short=(9, 9))"
    assert [package.times(1, newer), package.times(1, newer)] == ["2 compiled", "2 loaded"]
    package.set(3)
    assert package.times(1, newer) == "3 compiled"


AFTER_COMPILE = """
import gc, numba
from ringwise.cli.app import main

def signatures():
    kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {(k.__name__, s) for k in kernels for s in k.signatures if k.targetoptions.get("nogil")}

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
