"""Finds what was appended to a log since an earlier copy of it was read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..events.event_log import EventLog
from ..events.overlap import not_among


def added_events(old: EventLog, new: EventLog) -> pd.DataFrame | None:
    """The new and the corrected rows, or `None` if `new` did not grow from `old`."""
    if old.columns.keys() != new.columns.keys():
        return None
    seen = new.seen_only.since(old.seen_only)
    before = pd.DataFrame(old.without_events_at(seen).columns)
    after = pd.DataFrame(new.columns)
    before['user'] = new.user_ids.find(old.user_ids.raw).numpy()[before['user']]
    before['item'] = new.item_ids.find(old.item_ids.raw).numpy()[before['item']]
    event = after.columns.intersection(['user', 'item', 'time'])
    if not_among(before[event], after[event]).any():
        return None
    is_added = not_among(after, before)
    if new.time is not None:
        # Rows of one user, item and time go together: alone, `append` would take the
        # second for the first, and skip it.
        key = after.groupby(list(event), sort=False).ngroup().to_numpy()
        is_added = np.isin(key, key[is_added])
    events = new[is_added].table()
    return pd.concat([events, seen.assign(seen_only=True)]) if len(seen) else events


def changed_items(old: EventLog, new: EventLog) -> Iterator[pd.DataFrame]:
    """Tables of new and corrected items, each with just the columns that changed."""
    row = old.item_ids.find(new.item_ids.raw).numpy()
    before = old.items.reindex(index=row, columns=new.items.columns)
    differs = pd.DataFrame(
        {x: [*map(_differ, before[x], new.items[x])] for x in new.items}
    )
    differs['series'] = differs['position'] = differs['series'] | differs['position']
    differs = differs[differs.any(axis=1) | (row < 0)]
    for _, alike in differs.groupby(list(differs)):
        table = new.items.loc[alike.index, alike.iloc[0]]
        yield table.assign(item=new.item_ids.raw[alike.index])


def _differ(one: Any, other: Any) -> bool:
    if (is_missing := [pd.isna(x) is True for x in (one, other)]) != [False, False]:
        return not all(is_missing)
    if isinstance(one, np.ndarray):
        return not np.array_equal(one, other)
    return bool(one != other)
