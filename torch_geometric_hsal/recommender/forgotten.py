"""The record of what a model has forgotten, which keeps those rows out of its log."""

import hashlib
import math
import secrets
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..events.event_log import EventLog
from ..events.tables import Table, as_frame, check_events
from ..events.timestamps import clock_unit, ticks_per_second
from .spelling import spelt


class Span(NamedTuple):
    """The rows of one user, or of all, from one time to another, both included.

    Attributes:
        key: The key of the hash, in hexadecimal. Records that were joined have several.
        user: The keyed hash of the user's id, or `None` for everyone.
        first: The earliest time.
        last: The latest time.
        unit: The times' `clock_unit`.
    """

    key: str
    user: str | None
    first: float
    last: float
    unit: int | None

    def holds(self, time: np.ndarray | None, unit: int | None) -> np.ndarray | bool:
        """Marks the times, which are in that unit, that lie in the span."""
        if time is None:
            if self.user is not None:
                return True  # Nothing shows that a row is from after the forgetting.
            raise ValueError(
                'The model has forgotten a span of time, and these events have no '
                'times to tell it by: give them times, or start a new model'
            )
        if unit and self.unit and unit != self.unit:
            time = time / unit * self.unit
        elif unit and not self.unit and self.user and self.first == -math.inf:
            return True  # The log had counters then, which say nothing of these times.
        return (self.first <= time) & (time <= self.last)

    def lies_in(self, other: 'Span') -> bool:
        """Whether `other` is of the same users, and contains this span."""
        is_alike = (self.user, self.unit) == (other.user, other.unit)
        return is_alike and other.first <= self.first and self.last <= other.last


@dataclass(frozen=True)
class Forgotten:
    """Spans of forgotten rows. It holds no id, and nothing about their items."""

    spans: tuple[Span, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __or__(self, other: 'Forgotten') -> 'Forgotten':
        spans = self.spans
        for wide in (x for x in (other - self).spans if x.user is None):
            # Otherwise a nightly `forget(before=...)` would add a span every night.
            spans = tuple(x for x in spans if not x.lies_in(wide))
        return Forgotten(tuple(dict.fromkeys(spans + (other - self).spans)))

    def __sub__(self, other: 'Forgotten') -> 'Forgotten':
        known = set(other.spans)
        return Forgotten(tuple(x for x in self.spans if x not in known))

    def key(self) -> str:
        """The key for further spans. Each key costs a hash of every user of a table."""
        return self.spans[0].key if self.spans else secrets.token_hex(16)

    def names(self, user: Any) -> bool:
        """Whether any span names this user."""
        return any(x.user == keyed_hash(x.key, user) for x in self.spans)

    def covers(
        self,
        ids: Iterable[Any],
        user: np.ndarray,
        time: np.ndarray | None,
        unit: int | None,
    ) -> np.ndarray:
        """Marks the forgotten rows. Their `user` is an index into `ids`."""
        covered = np.zeros(len(user), bool)
        if len(user) == 0:
            return covered
        by_user = defaultdict(list)
        for span in self.spans:
            if span.user is None:
                covered |= span.holds(time, unit)
            else:
                by_user[span.user].append(span)
        for key in {span.key for span in self.spans if span.user is not None}:
            hashes = [keyed_hash(key, raw) for raw in ids]
            rows = np.flatnonzero(np.array([x in by_user for x in hashes])[user])
            for own in pd.Series(rows).groupby(user[rows]).indices.values():
                own = rows[own]
                for span in by_user[hashes[user[own[0]]]]:
                    covered[own] |= span.holds(
                        None if time is None else time[own], unit
                    )
        return covered

    def leave_out(self, events: Table, log: EventLog | None = None) -> pd.DataFrame:
        """The table without its forgotten rows, of which it warns.

        The table is to join `log`, if that is given, and has times in its unit.
        """
        events = as_frame(events, 'events')
        if not self:
            return events
        rows = check_events(
            events, ticks=ticks_per_second(None if log is None else log.time)
        )
        time = rows['time'].to_numpy() if 'time' in rows else None
        if log is not None and (time is None) != (log.time is None):
            return events  # The log refuses them, and says why.
        if log is not None:
            unit = clock_unit(log.time)
        else:
            unit = None if time is None else clock_unit(np.sort(time))
        user, ids = pd.factorize(rows['user'])
        covered = self.covers(ids.tolist(), user, time, unit)
        if not covered.any():
            return events
        warnings.warn(
            f'{covered.sum():,} row(s) left out: the model was told to forget them',
            stacklevel=3,
        )
        return events[~covered]


def keyed_hash(key: str, user: Any) -> str:
    """Ids that are spelt alike, as 17 and '17', have one hash."""
    text = spelt(user).encode(errors='surrogatepass')
    return hashlib.blake2b(text, key=bytes.fromhex(key), digest_size=16).hexdigest()


def next_time(time: float, step: int) -> float:
    """The nearest time after (1) or before (-1) this one."""
    if isinstance(time, int) and abs(time) >= 2**53:  # Too fine for a float.
        return time + step
    return math.nextafter(time, step * math.inf)
