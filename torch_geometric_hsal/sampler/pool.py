from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

T = TypeVar('T')


class Pool(Generic[T]):
    """Working memory that outlives a call, so that a call does not pay for its size.

    No two threads get the same piece, and a copy of the pool starts empty.
    """

    def __init__(self) -> None:
        self._idle: list[T] = []

    @contextmanager
    def borrow(self, count: int, make: Callable[[], T]) -> Iterator[list[T]]:
        """Lends `count` pieces. After an error they may be dirty, and are dropped."""
        pieces = []
        for _ in range(count):
            try:
                pieces.append(self._idle.pop())
            except IndexError:
                pieces.append(make())
        yield pieces
        self._idle += pieces

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ()
