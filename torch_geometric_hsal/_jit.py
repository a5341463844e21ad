"""The decorators that have numba compile the package's inner loops, its kernels."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

from ._compat import ignore_cache_errors

Function = TypeVar('Function', bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles `function` at its first call, and caches the result on disk.

    Kernels are serial and release the GIL. numba's own `parallel=True` would
    change torch's thread count and kill forked loader workers.
    """
    return _cached(function)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and so needs no reference counts.

    numba would otherwise count every array in the arguments of each call, atomically,
    which makes an epoch of the default model over a quarter slower.
    """
    return _cached(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A `bare_kernel` that is compiled only as a part of the kernels that call it."""
    return register_jitable(error_model='numpy', _nrt=False)(function)


def _cached(function: Any, **options: bool) -> Any:
    compile_options = {'nogil': True, 'error_model': 'numpy', **options}
    try:
        compiled = njit(cache=True, **compile_options)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return njit(**compile_options)(function)
    ignore_cache_errors(compiled)
    return compiled
