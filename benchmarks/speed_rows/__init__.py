"""The rows of `speed.py`. A job takes the command's arguments, and yields rows."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    ours: float
    peer: str
    theirs: float


def in_turns(*calls: Callable[[], object], turns: int = 15) -> list[float]:
    """Each call's median milliseconds, after a first turn that warms it up."""
    spent: list[list[float]] = [[] for _ in calls]
    for _ in range(turns + 1):
        for call, times in zip(calls, spent):
            start = time.process_time()
            call()
            times.append(1e3 * (time.process_time() - start))
    return [statistics.median(times[1:]) for times in spent]
