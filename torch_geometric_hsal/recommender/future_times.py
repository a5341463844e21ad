"""Sets a log's times against the clock, and refuses a mistyped date.

The log's last time is what releases go by, so one such date offers unreleased items.
"""

import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from ..events.event_log import EventLog
from ..events.tables import Table, as_frame, check_events

#: A local time is up to 14 hours ahead of UTC, and a date may be rounded up.
_LEEWAY = 2 * 86_400
#: 1995. Numbers that are mostly lower are taken for counters.
_EARLIEST = 788_918_400


class FutureTimeError(ValueError):
    """An event at `time` lies well past the clock."""

    def __init__(self, row: int, time: float, problem: str) -> None:
        super().__init__(row, time, problem)
        self.row, self.time, self.problem = row, time, problem

    def __str__(self) -> str:
        return (
            f'Row {self.row} of the events: {self.problem}: correct the time, or '
            f'insist with allow_future=True'
        )


def ticks_per_second(times: np.ndarray | None) -> int | None:
    """The unit of sorted Unix times: 1000 for milliseconds. `None` for other times.

    They are Unix times if their middle half lies between 1995 and the clock.
    """
    if times is None or len(times) == 0:
        return None
    low, high = times[len(times) // 4], times[(len(times) - 1) * 3 // 4]
    for unit in (1, 10**3, 10**6, 10**9):
        if low / unit >= _EARLIEST and high / unit <= time.time() + _LEEWAY:
            return unit
    return None


def refuse_future_times(old: EventLog | None, new: EventLog, events: Table) -> None:
    """Raises if `events` gave `new` a time well past the clock, and `old` lacks it."""
    limit = time.time() + _LEEWAY
    if new.time is None or new.time[-1] <= limit:
        return
    known = np.empty(0) if old is None or old.time is None else old.time
    # New rows that outnumber the old ones may hide the unit.
    unit = ticks_per_second(new.time) or ticks_per_second(known)
    if unit is None and not _has_dates(events):
        return
    unit = unit or 1
    if new.time[-1] <= limit * unit:
        return
    late = np.setdiff1d(new.time[new.time > limit * unit], known[known > limit * unit])
    if len(late) == 0:
        return
    rows = check_events(events)
    row = int(rows['time'].eq(late[-1]).argmax())
    num_others = rows['time'].isin(late).sum() - 1
    user, item, when = (rows[x].iloc[[row]].item() for x in ('user', 'item', 'time'))
    others = f' (as are {num_others:,} other events)' if num_others else ''
    problem = (
        f'{user!r} takes {item!r} at {_show(when, unit)}, which is over two days past '
        f'the clock{others}, so all that is released by then would be on offer'
    )
    raise FutureTimeError(row, when, problem)


def _has_dates(events: Table) -> bool:
    """Whether the times are given as dates, and so are Unix seconds in a log."""
    frame = as_frame(events, 'events')
    if written := frame.attrs.get('report', {}).get('time_format'):  # Of `read_events`.
        return written not in ('s', 'ms', 'us', 'ns')
    column = frame.get('time', pd.Series())
    if column.dtype.kind in 'mM':
        return column.dtype.kind == 'M'
    return bool(pd.to_numeric(column[:1].astype(str), errors='coerce').isna().any())


def _show(when: float, unit: int) -> str:
    if when / unit > 1e11:  # Past the year 5000.
        return f'the time {when}'
    return f'{datetime.fromtimestamp(when / unit, UTC):%Y-%m-%d %H:%M}'
