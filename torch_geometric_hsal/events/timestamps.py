"""The unit of a log's times, dates in that unit, and what stands in for no times."""

import time

import numpy as np
import pandas as pd

#: How far a time may lie past the clock. A local time is up to 14 hours ahead of UTC,
#: and a date may be rounded up.
CLOCK_TOLERANCE = 2 * 86_400
#: As Unix seconds, this is past the year 5000. As milliseconds, it is 1973.
MAX_SECONDS = 1e11
#: The start of 1995 in Unix seconds. Times that are mostly lower count as counters.
_EARLIEST = 788_918_400
#: If so many histories of several rows never interleave, a table is sorted by user.
_MIN_SORTED_USERS = 50


def ticks_per_second(times: np.ndarray | None) -> int:
    """The unit of Unix times: 1 for seconds, 1,000 for milliseconds, and so on.

    The median of a sample decides, so a few mistyped times do not.
    """
    ticks = 1
    if times is not None and len(times):
        sample = np.sort(times[:: len(times) // 1000 + 1])
        while sample[(len(sample) - 1) // 2] / ticks > MAX_SECONDS:
            ticks *= 1000
    return ticks


def clock_unit(times: np.ndarray | None) -> int | None:
    """:func:`ticks_per_second` if sorted times are Unix times, and else `None`.

    They are if their middle half lies between 1995 and the clock.
    """
    if times is None or len(times) == 0:
        return None
    ticks = ticks_per_second(times)
    low, high = times[len(times) // 4], times[(len(times) - 1) * 3 // 4]
    is_unix = low / ticks >= _EARLIEST and high / ticks <= time.time() + CLOCK_TOLERANCE
    return ticks if is_unix else None


def order_without_times(user: np.ndarray) -> np.ndarray:
    """The rows of a log that has no times, oldest first. `user` holds indices.

    That is row order, unless the rows are sorted by user. They then say nothing of who
    came first, and all histories are taken to end together.
    """
    row, count = np.arange(len(user)), np.bincount(user)
    last = np.flatnonzero(np.diff(user, append=-1))
    if len(last) > np.count_nonzero(count) or (count > 1).sum() < _MIN_SORTED_USERS:
        return row
    return (row - last.repeat(count[user[last]])).argsort(kind='stable')


def holds_dates(column: pd.Series) -> bool:
    """Whether a column of times has dates, as objects or as text, and not numbers."""
    if column.dtype.kind in 'mM':
        return column.dtype.kind == 'M'
    return bool(pd.to_numeric(column[:1].astype(str), errors='coerce').isna().any())


def seconds_to_ticks(seconds: np.ndarray, ticks: int, given: pd.Series) -> np.ndarray:
    """Unix seconds in a finer unit, clamped to what 64-bit integers hold.

    Floats hold seconds only to the microsecond, so the nanoseconds come from the column
    `given`, if that holds pandas' dates.
    """
    if ticks == 10**9 and given.dtype.kind == 'M' and given.dt.unit == 'ns':
        return given.astype(np.int64).to_numpy()
    whole = np.floor(seconds)
    micro = np.round((seconds - whole) * 10**6).astype(np.int64)
    most = (2**63 - 2**12) // ticks - 2  # With a margin for rounding to floats.
    return whole.clip(-most, most).astype(np.int64) * ticks + micro * ticks // 10**6
