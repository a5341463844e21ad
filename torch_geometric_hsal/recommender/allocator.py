import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
#: The highest that glibc lets its own, adaptive threshold rise.
_MMAP_LIMIT = 2**25


@contextmanager
def keep_freed_memory() -> Iterator[None]:
    """Keeps glibc from handing back each step's memory, to fault it in again after."""
    if platform.libc_ver()[0] != 'glibc':
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_LIMIT)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _MMAP_LIMIT)
        libc.malloc_trim(0)
