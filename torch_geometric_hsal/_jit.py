"""How the package compiles its kernels and spreads them over threads."""

import contextlib
import ctypes
import hashlib
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import torch

T = TypeVar('T')
Function = TypeVar('Function', bound=Callable[..., Any])

#: The files whose kernels and constants other files compile in.
_SHARED_SOURCES = (
    *('ops/exp', 'ops/simd', 'data/index', 'data/schema', 'sampler/features'),
    *('sampler/history', 'sampler/records', 'sampler/selection', 'sampler/trend'),
    'sampler/votes',
)

_OPTIONS = {'error_model': 'numpy', 'no_cfunc_wrapper': True}
_TeamTask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def kernel(function: Function) -> Function:
    """Compiles `function` at its first call, once a machine.

    Kernels are serial and release the GIL. numba's own `parallel=True` would
    change torch's thread count and kill forked loader workers.
    """
    return _compile(function, _nrt=True)


def bare_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and so counts no references.

    Each call would otherwise count every array in its arguments, atomically.
    """
    return _compile(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A `bare_kernel` that only kernels can call. It is quicker to compile."""
    return numba.njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def _compile(function: Function, **options: bool) -> Function:
    # numba's cache would miss a change in a kernel that another file's kernel calls.
    function.__qualname__ += f'_{_source_digest()}'
    compiled = numba.njit(function, nogil=True, **_OPTIONS, **options)
    # Without a writable cache folder, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


@cache
def _source_digest() -> str:
    root, digest = Path(__file__).parent, hashlib.sha256()
    for name in _SHARED_SOURCES:
        digest.update((root / f'{name}.py').read_bytes())
    return digest.hexdigest()[:8]


def count_parts(work: int, grain: int, per_thread: int = 4) -> int:
    """How many parts to cut `work` into, so that each gets at least `grain` of it.

    With several parts a thread, a core that is slowed down holds up no other.
    """
    threads = torch.get_num_threads()
    return max(1, min(threads * per_thread, work // grain)) if threads > 1 else 1


def run_parts(task: Callable[[int], T], num_parts: int) -> list[T]:
    """Returns `[task(0), ..., task(num_parts - 1)]`, computed in parallel."""
    if num_parts == 1:
        return [task(0)]
    start_team = _openmp_entry()
    if start_team is None:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(task, range(num_parts)))

    results: list[Any] = [None] * num_parts
    errors: list[BaseException] = []
    tickets = itertools.count()

    def work(_: int) -> None:
        try:
            while (part := next(tickets)) < num_parts:
                results[part] = task(part)
        except BaseException as error:  # It cannot cross the C frames above.
            errors.append(error)

    start_team(_TeamTask(work), None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
    return results


@cache
def _openmp_entry() -> Callable[..., None] | None:
    # Between operators torch's OpenMP threads spin, so threads of our own would
    # fight them for the cores. Where torch's runtime is GNU's, we borrow them.
    with contextlib.suppress(AttributeError, OSError):
        return ctypes.CDLL(torch._C.__file__).GOMP_parallel
    return None
