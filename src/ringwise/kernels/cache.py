"""The disk cache of machine code. This is the only module that imports Numba's internals.

Numba's own cache lists all signatures of a function in one index and numbers their data files.
After a failed write, or when two processes write at once, the index can name the machine code of
another signature. That cache also ignores read-only folders, and it depends on the path.

Here each signature has its own index and data file, named by a hash of everything that the machine
code depends on. Processes that write the same file therefore write the same code, and different
versions of Ringwise can share a folder.

With an untested version of Numba, importing this module fails and `jit.py` uses `cache=True`.
"""

import inspect
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

if numba.version_info.short != (0, 68):
    raise ImportError(f"The kernel cache has not been tested with Numba {numba.__version__}.")


class _SignatureCache(NullCache):
    """The cached machine code of one kernel. Any file that cannot be loaded counts as absent."""

    def __init__(self, function: Any, digest: str) -> None:
        source = Path(inspect.getfile(function))
        self._kernel, self._digest = f"{source.stem}.{function.__name__}", digest
        self._in_package = source.with_name("__pycache__")
        self._shipped = source.with_name("compiled")  # written by hatch_build.py

    def _folders(self) -> list[Path]:
        """List the cache folders. New code goes to the first one that is writable."""
        chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        usual = [self._in_package, Path(user_cache_dir("numba", appauthor=False), "ringwise")]
        return [Path(chosen, "ringwise"), *usual] if chosen else usual

    def _files(self, folder: Path, signature: Any, context: Any) -> Any:
        config: Any = numba.config
        compiler = numba.__version__, sys.implementation.cache_tag, config.OPT, config.BOUNDSCHECK
        key = repr((str(signature), context.codegen().magic_tuple(), compiler))
        name = f"{self._kernel}-{self._digest}-{sha256(key.encode()).hexdigest()[:16]}"
        return IndexDataCacheFile(str(folder), name, key)

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in self._shipped, *self._folders():
            with suppress(Exception):
                if code := self._files(folder, signature, context).load(signature):
                    # Numba's cache calls `context.refresh()`, which imports the whole compiler and
                    # takes a third of a short command. Loading needs only the runtime.
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *code)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # the code holds addresses of this process
            return
        for folder in self._folders():
            with suppress(OSError):  # the folder is read-only or the disk is full
                folder.mkdir(parents=True, exist_ok=True)
                files = self._files(folder, signature, result.target_context)
                files.flush()  # replaces a damaged index
                files.save(signature, result._reduce())
                if folder == self._in_package:
                    self._delete_other_versions()
                return

    def _delete_other_versions(self) -> None:
        """Clean the package's own folder, which no other version of the source uses."""
        for file in self._in_package.glob(f"{self._kernel}-*.nb[ic]"):
            if self._digest not in file.name:
                file.unlink(missing_ok=True)


def attach_cache(dispatcher: Any, digest: str) -> Any:
    """Give a compiled function a disk cache. `digest` identifies the source that it depends on."""
    dispatcher._cache = _SignatureCache(dispatcher.py_func, digest)
    return dispatcher
