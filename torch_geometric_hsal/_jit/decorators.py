"""The decorators that make a function a kernel."""

import uuid
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core.registry import CPUDispatcher

from .cache import KernelCache
from .compiler import InnerDispatcher, KernelCompiler

Function = TypeVar('Function', bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compiles `function` at its first call, once a machine.

    Kernels are serial and release the GIL. numba's own `parallel=True` would
    change torch's thread count and kill forked loader workers.
    """
    return _cached(_compile(CPUDispatcher, function, nogil=True, _nrt=True))


def bare_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and so counts no references.

    Each call would otherwise count every array in its arguments, atomically.
    """
    return _cached(_compile(CPUDispatcher, function, nogil=True, _nrt=False))


def inner_kernel(function: Function) -> Function:
    """A `bare_kernel` that only kernels can call. It is quicker to compile."""
    return _compile(InnerDispatcher, function, _nrt=False, no_cpython_wrapper=True)


def _compile(dispatcher: Any, function: Any, **options: Any) -> Any:
    if function.__closure__:
        # Machine code is linked by name, and the closures of one function share theirs.
        function.__qualname__ += f'_{uuid.uuid4().hex}'
    options |= {'nopython': True, 'error_model': 'numpy', 'no_cfunc_wrapper': True}
    return dispatcher(function, targetoptions=options, pipeline_class=KernelCompiler)


def _cached(compiled: Any) -> Any:
    compiled._cache = KernelCache(compiled)
    return compiled
