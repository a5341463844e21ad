"""Notices a mistyped year. The log's last time is what releases go by."""

import time
import warnings
from datetime import UTC, datetime

from ..data.event_log import EventLog
from ..data.tables import Table, check_events

YEAR = 366 * 86_400
#: As seconds, this is past the year 5000. As milliseconds, it is 1973.
_MAX_SECONDS = 1e11


class FutureTimeWarning(UserWarning):
    """New events lie over a year past both the end of the log and the clock."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f'Row {self.row} of the events: {self.problem}'


def warn_of_future_times(old: EventLog, new: EventLog, events: Table) -> None:
    """Warns if `events`, which made `new` of `old`, moved its end too far."""
    if old.time is None or new.time is None:
        return
    per_second = 1  # A table's numbers may be milliseconds, or finer.
    while old.time[len(old) // 2] / per_second > _MAX_SECONDS:
        per_second *= 1000
    limit = max(float(old.time[-1]), time.time() * per_second) + YEAR * per_second
    if new.time[-1] <= limit:
        return
    rows = check_events(events)
    row, num_others = int(rows['time'].argmax()), (rows['time'] > limit).sum() - 1
    user, item, when = (rows[x].iloc[[row]].item() for x in ('user', 'item', 'time'))
    others = f' (as are {num_others:,} other events)' if num_others else ''
    problem = (
        f'{user!r} takes {item!r} at {_show(when, per_second)}, which is over a year '
        f"past both the log's end and the clock{others}, so all that is released by "
        f'then would be on offer'
    )
    warnings.warn(FutureTimeWarning(row, problem), stacklevel=3)


def _show(when: float, per_second: int) -> str:
    if when / per_second > _MAX_SECONDS:
        return f'the time {when}'
    return f'{datetime.fromtimestamp(when / per_second, UTC):%Y-%m-%d %H:%M}'
