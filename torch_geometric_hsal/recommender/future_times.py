"""Refuses events whose times lie in the future, as those of a mistyped date do.

The log's last time decides what is released, so one such date would make unreleased
items eligible.
"""

import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from ..events.event_log import EventLog
from ..events.tables import Table, as_frame, check_events
from ..events.timestamps import CLOCK_TOLERANCE, MAX_SECONDS, clock_unit, holds_dates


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


def refuse_future_times(old: EventLog | None, new: EventLog, events: Table) -> None:
    """Raises if `events` gave `new` a time well past the clock, and `old` lacks it."""
    limit = time.time() + CLOCK_TOLERANCE
    if new.time is None or new.time[-1] <= limit:
        return
    known = np.empty(0) if old is None or old.time is None else old.time
    # New rows that outnumber the old ones may hide the unit.
    unit = clock_unit(new.time) or clock_unit(known)
    if unit is None and not _has_dates(events):
        return
    unit = unit or 1
    if new.time[-1] <= limit * unit:
        return
    late = np.setdiff1d(new.time[new.time > limit * unit], known[known > limit * unit])
    if len(late) == 0:
        return
    rows = check_events(events, ticks=unit)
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
    return holds_dates(frame.get('time', pd.Series()))


def _show(when: float, unit: int) -> str:
    if when / unit > MAX_SECONDS:
        return f'the time {when}'
    return f'{datetime.fromtimestamp(when / unit, UTC):%Y-%m-%d %H:%M}'
