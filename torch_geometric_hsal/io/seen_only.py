"""The rows that `min_rating` drops, and whose users have seen their items even so."""

import numpy as np
import pandas as pd

from .filters import Selection, comparable
from .table import map_distinct


def with_seen_only(
    events: pd.DataFrame,
    places: np.ndarray,
    rows: Selection,
    ids: dict[str, pd.Series],
    seconds: np.ndarray,
    kind: str | None,
    step: int,
) -> pd.DataFrame:
    """Sorts the rows that were set aside in among the `events`, and marks them.

    `places` are the events' own in the file, which runs forwards if `step` is 1.
    """
    seen = np.flatnonzero(rows.aside & (ids['user'] != '') & (ids['item'] != ''))
    if len(seen) == 0:
        return events
    added = pd.DataFrame({name: ids[name].iloc[seen] for name in ids})
    # A row whose time cannot be read counts from the start.
    seconds = np.nan_to_num(seconds, nan=np.nan_to_num(pd.Series(seconds).min()))
    if 'time' in events:
        added['time'] = np.floor(seconds[seen]).astype(np.int64)
    if kind:
        added['kind'] = map_distinct(rows.table.text(kind).iloc[seen], comparable)
    parts = [events.assign(seen_only=False), added.assign(seen_only=True)]
    places = np.append(places, seen)
    order = np.lexsort((places * step, seconds[places]))
    return pd.concat(parts).iloc[order].reset_index(drop=True)
