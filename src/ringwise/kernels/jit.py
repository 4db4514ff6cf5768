"""The decorators that compile every kernel."""

import ast
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numba.extending

Kernel = Callable[..., Any]

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def source_digest(module: str) -> str:
    """Hash the source of a module and of the kernel modules that it imports, directly or not.

    Every decorator calls this while its module is being imported. The digest therefore describes
    the code that runs, even if the file is replaced later.
    """
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported: set[str] = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            imported |= {str(node.module), *(f"{node.module}.{each.name}" for each in node.names)}
        elif isinstance(node, ast.Import):
            imported |= {each.name for each in node.names}
    kernels = [name for name in imported if name.startswith(f"{__package__}.")]
    digests = [source_digest(name) for name in sorted(kernels) if name in sys.modules]
    return sha256(source + "".join(digests).encode()).hexdigest()[:12]


def kernel(function: Kernel) -> Kernel:
    """Compile a function on its first call, and cache the machine code on disk.

    Kernels release the GIL and run under a thread pool, because Numba's own `prange` is not safe
    in a forked process.
    """
    options = _OPTIONS | {"nogil": True}
    try:
        digest = source_digest(function.__module__)
    except OSError:  # the package was installed without its source files
        return numba.njit(function, **options)
    with suppress(ImportError):
        from ringwise.kernels.cache import attach_cache

        return attach_cache(numba.njit(function, **options), digest)
    # Numba's own cache overlooks changes to other files, but it names its files by `__qualname__`.
    function.__qualname__ += f"_{digest}"
    with suppress(RuntimeError):  # no cache folder is writable
        return numba.njit(function, cache=True, **options)
    return numba.njit(function, **options)


def helper(function: Kernel) -> Kernel:
    """Compile a function that only kernels call. It is inlined into them.

    A helper cannot allocate arrays. In return its arguments are not reference-counted, which would
    cost more than the arithmetic in a short loop.
    """
    with suppress(OSError):
        source_digest(function.__module__)
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(function, **options)


def intrinsic(typer: Callable[..., Any]) -> Kernel:
    """Make an operation that emits its own LLVM code. Callers omit the typer's first argument."""
    return numba.extending.intrinsic(typer)
