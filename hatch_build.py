"""The build hook that compiles the kernels during installation, so the first run need not.

The machine code fits the processor and the versions of Python and Numba that built it. Anywhere
else it is ignored, and kernels compile on first use. HATCH_BUILD_NO_HOOKS=true skips this step.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMPILED = Path("src", "ringwise", "kernels", "compiled")


def compile_kernels(root: Path) -> bool:
    """Fill the package's `compiled` folder. Return whether every kernel was compiled."""
    shutil.rmtree(root / COMPILED, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        # A clean copy is compiled, because a kernel found in another cache is not written again.
        source, cache = Path(name, "src"), Path(name, "cache")
        shutil.copytree(root / "src", source, ignore=shutil.ignore_patterns("__pycache__"))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": name}
        command = [sys.executable, "-m", "ringwise", "compile"]
        if subprocess.run(command, cwd=source, env=environment).returncode:
            return False
        shutil.copytree(cache / "ringwise", root / COMPILED)
    return True


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        if compile_kernels(Path(self.root)):
            build_data["artifacts"].append(COMPILED.as_posix())
        else:
            self.app.display_warning("The kernels were not compiled. They compile on first use.")
