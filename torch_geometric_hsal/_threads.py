"""Spreads the calls of a kernel over torch's threads, and lends them working memory."""

import ctypes
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

import torch

from ._compat import gomp_parallel

T = TypeVar('T')

_TeamTask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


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
    return gomp_parallel()


class Workspaces(Generic[T]):
    """Working memory that is reused, so that a call need not allocate and clear it.

    No two threads get the same workspace, and a copy of this object starts empty.
    """

    def __init__(self) -> None:
        self._idle: list[T] = []

    @contextmanager
    def borrow(self, count: int, make: Callable[[], T]) -> Iterator[list[T]]:
        """Lends `count` of them. After an error they may be dirty, and are dropped."""
        lent = []
        for _ in range(count):
            try:
                lent.append(self._idle.pop())
            except IndexError:
                lent.append(make())
        yield lent
        self._idle += lent

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspaces, ()
