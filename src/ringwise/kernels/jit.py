"""The decorators that compile every kernel."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numba
import numba.extending
from numba.core.caching import (
    CompileResultCacheImpl,
    FunctionCache,
    IndexDataCacheFile,
    InTreeCacheLocator,
)
from numba.core.runtime import rtsys

Kernel = Callable[..., Any]

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_INSTALLED = Path(__file__).with_name("__pycache__")
_CONTENT = sha256(b"".join(file.read_bytes() for file in _SOURCES)).hexdigest()[:16]


class _Files(IndexDataCacheFile):
    """One kernel's machine code on disk. A file that is cut short counts as absent."""

    def _load_index(self) -> Any:
        with suppress(EOFError, OSError, UnpicklingError):
            return super()._load_index()
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(EOFError, OSError, UnpicklingError):
            return super()._load_data(name)
        return None


class _ReadOnlyLocator(InTreeCacheLocator):
    """The last resort, where nothing can be written: the package's own folder."""

    def ensure_cache_path(self) -> None:
        pass


class _Locating(CompileResultCacheImpl):
    _locator_classes = [*CompileResultCacheImpl._locator_classes, _ReadOnlyLocator]  # noqa: RUF012


class _ContentCache(FunctionCache):
    """Keyed on all of this package. Numba's own key misses a changed helper in another file.

    What `ringwise compile` has left in the package's folder is used even where it is read-only.
    """

    _impl_class = _Locating

    def __init__(self, function: Kernel) -> None:
        super().__init__(function)
        self._stem = f"{function.__module__.rpartition('.')[2]}.{function.__name__}-"
        name = self._stem + _CONTENT + self._impl.filename_base.rpartition(".")[2]
        self._cache_file = _Files(self.cache_path, name, _CONTENT)
        self._installed = _Files(str(_INSTALLED), name, _CONTENT)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that compiling needs, which is a third of a short command.
        rtsys.initialize(target_context)
        key = self._index_key(sig, target_context.codegen())
        code = self._cache_file.load(key) or self._installed.load(key)
        return code and self._impl.rebuild(target_context, code)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk is no reason to stop
            for file in Path(self.cache_path).glob(f"{self._stem}*.nb[ic]"):
                if _CONTENT not in file.name:
                    file.unlink(missing_ok=True)
            super().save_overload(sig, data)


def kernel(function: Kernel) -> Kernel:
    """Compile on first call, without the interpreter lock, and keep the machine code on disk.

    Threads come from a pool around the kernels: Numba's own `prange` kills forked children.
    """
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(function, error_model="numpy", **options)
    with suppress(RuntimeError):  # the package has no source files
        compiled._cache = _ContentCache(function)
    return compiled


def helper(function: Kernel) -> Kernel:
    """Compile a function that only kernels call, for inlining into them.

    It may not allocate. In return its arrays are not reference-counted, which costs more than
    the arithmetic in a short loop.
    """
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, error_model="numpy", forceinline=True, **options)


def intrinsic(typer: Callable[..., Any]) -> Kernel:
    """Make an operation that emits its own LLVM code. Callers omit the typer's first argument."""
    return numba.extending.intrinsic(typer)
