"""The decorators that compile every kernel."""

from collections.abc import Callable
from typing import Any

import numba
import numba.extending

Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile on first call, without the interpreter lock, and keep the machine code on disk.

    Threads come from a pool around the kernels: Numba's own `prange` kills forked children.
    """
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # Numba found no writable cache folder
        return numba.njit(function, nogil=True, error_model="numpy")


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
