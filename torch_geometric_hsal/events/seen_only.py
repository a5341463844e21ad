"""Rows that are no events, and only say that a user has seen an item."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .feedback import check_feedback
from .ids import IdMap, index_ids, number_ids
from .index import expand_ranges
from .tables import Table, as_frame, check_events

#: The column of an events table that marks such rows.
SEEN_ONLY = 'seen_only'


def split_seen_only(events: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table's events, and its marked rows."""
    frame = as_frame(events, 'events')
    if SEEN_ONLY not in frame:
        return frame, frame[:0]
    marks = frame[SEEN_ONLY]
    if marks.ndim > 1 or not marks.dropna().isin([True, False]).all():
        raise ValueError(
            f'Column {SEEN_ONLY!r} of the events table must hold True or False'
        )
    is_marked = marks.fillna(False).to_numpy(bool)
    return frame[~is_marked], frame[is_marked]


def _no_rows() -> dict[str, np.ndarray]:
    return dict.fromkeys(['user', 'item'], np.empty(0, np.int32))


@dataclass(frozen=True, eq=False)
class SeenOnly:
    """Those rows, sorted by user. They are numbered apart, so they change no score.

    Attributes:
        columns: Each row's `user` and `item`, as int32 indices, and maybe its `time`.
        user_ids: The raw ids of just these users.
        item_ids: The raw ids of just these items.
    """

    columns: dict[str, np.ndarray] = field(default_factory=_no_rows)
    user_ids: IdMap = field(default_factory=lambda: IdMap([]))
    item_ids: IdMap = field(default_factory=lambda: IdMap([]))

    @classmethod
    def of(cls, rows: pd.DataFrame) -> 'SeenOnly':
        """Numbers checked rows."""
        if rows.empty:
            return cls()
        (user, user_ids), (item, item_ids) = (
            number_ids(rows[name].astype(object)) for name in ('user', 'item')
        )
        rows = rows.assign(user=user.astype(np.int32), item=item.astype(np.int32))
        rows = rows.drop_duplicates().sort_values(list(rows))
        return cls({name: rows[name].to_numpy() for name in rows}, user_ids, item_ids)

    def __len__(self) -> int:
        return len(self.columns['user'])

    def table(self) -> pd.DataFrame:
        """The rows, with raw ids."""
        ids = {'user': self.user_ids, 'item': self.item_ids}
        raw = {x: ids[x].raw.astype(object).take(self.columns[x]) for x in ids}
        return pd.DataFrame(self.columns | raw)

    def append(
        self,
        rows: pd.DataFrame,
        predict: tuple[str, ...] | None,
        has_times: bool,
        ticks: int = 1,
    ) -> 'SeenOnly':
        """Adds unchecked rows, whose dates get `ticks` to the second.

        As among events, only predicted kinds count.
        """
        if rows.empty:
            return self
        if has_times and 'time' not in rows:
            raise ValueError(
                f"The log has times, so {SEEN_ONLY!r} rows need a column 'time' too"
            )
        if predict and (kind := check_feedback(rows, ['kind']).get('kind')) is not None:
            rows = rows[kind.isna() | kind.isin(predict)]
        new = check_events(rows if has_times else rows[['user', 'item']], ticks=ticks)
        new = new.astype({'user': object, 'item': object})
        return self.of(pd.concat([self.table(), new]) if len(self) else new)

    def since(self, earlier: 'SeenOnly') -> pd.DataFrame:
        """The `table` of the rows that `earlier` lacks."""
        rows = self.table()
        if len(self) == 0 or len(earlier) == 0:
            return rows
        known = pd.MultiIndex.from_frame(earlier.table())
        return rows[~pd.MultiIndex.from_frame(rows).isin(known)]

    def without(self, is_dropped: np.ndarray) -> 'SeenOnly':
        """Drops the marked rows."""
        return self.of(self.table()[~is_dropped]) if is_dropped.any() else self

    def pairs(self, users: pd.Index, ids: IdMap, until: float | None) -> np.ndarray:
        """`[2, N]`: places in `users`, and the items of `ids` that they had seen."""
        if len(self) == 0:
            return np.empty((2, 0), np.int64)
        user = self.user_ids.find(users).numpy().astype(np.int32)
        start, stop = (self.columns['user'].searchsorted(user + x) for x in (0, 1))
        rows = expand_ranges(start, stop - start)
        raw = self.item_ids.raw.take(self.columns['item'][rows])
        item = ids.find(index_ids(raw.tolist())).numpy()
        counts = item >= 0
        if until is not None:
            counts &= self.columns['time'][rows] <= until
        return np.stack([np.arange(len(user)).repeat(stop - start), item])[:, counts]
