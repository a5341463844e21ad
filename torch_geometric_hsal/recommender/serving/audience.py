"""Finds the users of a request, and their histories at the time of the request."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...evaluation.protocol import blocks
from ...events.event_log import EventLog
from ...events.histories import Histories
from ...events.overlap import known_by_time
from ...events.seen_only import SeenOnly, split_seen_only
from ...events.store import count_until
from ...events.tables import as_frame, check_events
from ...events.timestamps import ticks_per_second
from .request import (
    Items,
    OnUnknown,
    check_time,
    distinct_ids,
    is_table,
    listed,
    look_up,
    rows_of_users,
)
from .snapshot import Snapshot

#: Some events as columns of a store, without `user`. They may lack a `time`.
_Events = dict[str, np.ndarray]


class Audience(NamedTuple):
    """The users who get a list each.

    Attributes:
        users: Their ids, or `None` for one anonymous history.
        histories: Their events in the log.
        recent: Their further events, from the request, by their place in `users`.
        gap: The time between such events, where they have no times.
        at: The time that the request is for, or `None` for now.
        recently_seen: The rows of `recent` that only mark an item as seen.
    """

    users: pd.Index | None
    histories: Histories
    recent: dict[int, _Events]
    gap: int
    at: float | None = None
    recently_seen: SeenOnly | None = None

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        users: Iterable[Any] | None,
        history: Iterable[Any] | None,
        recent: Items | None,
        at: Any,
        on_unknown: OnUnknown,
    ) -> 'Audience':
        """Checks and looks up the arguments of `recommend` that bear these names."""
        if users is not None and history is not None:
            raise ValueError("Give either 'users' or 'history', not both")
        log, store = snapshot.log, snapshot.store
        gap = 1 if history is None and recent is None else snapshot.usual_gap
        limit, asked_at = len(store), float(store.columns['time'][-1])
        if at is not None:
            at = check_time(at, log)
            limit = int(count_until(log.columns['time'], np.array(at), inclusive=True))
            asked_at = float(at)

        def find(name: str, ids: Any) -> np.ndarray:
            item = look_up(log.item_ids, listed(name, ids), 'item', on_unknown, depth=3)
            return item[item >= 0]

        if history is not None:
            item = find('history', history)
            if recent is not None:
                item = np.append(item, find('recent', recent))
            return cls(None, Histories.bare(store, item, limit, asked_at, gap), {}, gap)

        raw = log.user_ids.raw if users is None else distinct_ids('users', users)
        user = look_up(log.user_ids, raw, 'user', on_unknown, depth=2)
        histories = Histories.at(store, user, limit, asked_at)
        events: dict[int, _Events] = {}
        seen = None
        if is_table(recent):
            row, item, place = rows_of_users('recent', recent, raw, log, on_unknown)
            frame = as_frame(recent, 'events').reset_index(drop=True)
            marked = split_seen_only(frame)[1]
            has_times = 'time' in marked and log.time is not None
            ticks = ticks_per_second(log.time)
            seen = SeenOnly().append(marked, log.feedback.predict, has_times, ticks)
            is_event = ~np.isin(place, marked.index)
            row, item, place = row[is_event], item[is_event], place[is_event]
            table = check_events(frame, log.feedback.names, ticks).iloc[place]
            events = _unknown_events(log, table, row, user[row], item, at)
        elif recent is not None and len(item := find('recent', recent)):
            events = {row: {'item': item} for row in range(len(raw))}
        return cls(raw, histories, events, gap, at, seen)

    @property
    def owners(self) -> pd.Index:
        """What the lists have in their column `user`."""
        return pd.Index([None], dtype=object) if self.users is None else self.users

    def seen(self, log: EventLog, rows: np.ndarray) -> np.ndarray | None:
        """`[2, N]`: places in `rows`, and the items that those users have only seen."""
        if self.users is None:
            return None
        pairs = [
            x.pairs(
                self.users[rows], log.item_ids, self.at if 'time' in x.columns else None
            )
            for x in (log.seen_only, self.recently_seen)
            if x
        ]
        return np.hstack(pairs) if pairs else None

    def blocks(self, width: int) -> Iterator[tuple[np.ndarray, Histories]]:
        """Cuts the users into blocks that are scored at once, with `width` scores each.

        Yields their places and histories. A block's histories are all empty, or none
        is.
        """
        histories = self.histories
        if len(histories) == 1 and not self.recent:
            yield np.zeros(1, np.int64), histories
            return
        is_plain = np.ones(len(histories), bool)
        is_plain[list(self.recent)] = False
        is_empty = histories.start == histories.end
        for mask in (is_plain & ~is_empty, is_plain & is_empty):
            # Histories of a similar length need little padding.
            at = np.flatnonzero(mask)
            at = at[(histories.end - histories.start)[at].argsort(kind='stable')]
            for rows in blocks(at, width):
                yield rows, histories[rows]
        for row, events in self.recent.items():
            yield np.array([row]), histories[[row]].followed_by(events, self.gap)


def _unknown_events(
    log: EventLog,
    table: pd.DataFrame,
    row: np.ndarray,
    user: np.ndarray,
    item: np.ndarray,
    until: float | None,
) -> dict[int, _Events]:
    """The events of a checked table that the log lacks, by `row` and oldest first."""
    feedback = log.feedback.extended(table)
    columns = {'user': user, 'item': item} | feedback.log_columns(table)
    kept = np.arange(len(table))
    if 'time' in table and log.time is not None and len(table):
        time = columns['time'] = table['time'].to_numpy()
        kept = time.argsort(kind='stable')
        is_new = ~known_by_time(log.columns, {k: x[kept] for k, x in columns.items()})
        kept = kept[is_new & (time[kept] <= (np.inf if until is None else until))]
    events: _Events = {
        name: columns[name] for name in ('item', 'time') if name in columns
    }
    events |= feedback.store_columns(columns)
    return {
        int(number): {name: column[kept[own]] for name, column in events.items()}
        for number, own in pd.Series(kept).groupby(row[kept]).indices.items()
    }
