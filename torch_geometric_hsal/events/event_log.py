"""The checked events and items, from which graphs and stores are built."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from .content import ROLES, joined
from .feedback import Feedback
from .ids import IdMap, index_ids, number_ids
from .overlap import corrected_ratings, known_by_order, known_by_time
from .seen_only import SeenOnly, split_seen_only
from .tables import Table, as_frame, check_events, check_items
from .timestamps import ticks_per_second
from .words import Words


@dataclass(frozen=True, eq=False)
class EventLog:
    """A checked log. It never changes: its methods return new ones.

    Attributes:
        columns: Each event's `user` and `item`, as int32 indices, and its `time` as
            given, unless row order is time. A store of the log shares these arrays.
            Where `feedback` reads them, also its `rating` and its `kind`.
        items: Row `i` describes item `i`, in the columns of `check_items`.
        user_ids: The users' raw ids.
        item_ids: The items' raw ids.
        words: The TF-IDF vectors of the items' text, if that is used.
        feedback: How ratings and kinds are read.
        seen_only: The rows that are no events, and only keep their items off lists.
    """

    columns: dict[str, np.ndarray]
    items: pd.DataFrame
    user_ids: IdMap
    item_ids: IdMap
    words: Words | None = None
    feedback: Feedback = field(default_factory=Feedback)
    seen_only: SeenOnly = field(default_factory=SeenOnly)

    @classmethod
    def of(
        cls,
        events: Table,
        series: Table | None = None,
        *,
        content: bool = False,
        words: bool = False,
        feedback: Iterable[str] = (),
        predict: tuple[str, ...] | None = None,
        earlier: Feedback | None = None,
    ) -> 'EventLog':
        """Checks and numbers the tables of `build_graph`, keeping the rows' order.

        `content` keeps all columns of the items, and `words` reads their text.
        `feedback` names which of `rating` and `kind` to keep; see `Feedback.fit`.
        """
        events, seen = split_seen_only(events)
        rows = check_events(events, feedback)
        if rows.empty:
            raise ValueError(
                'The events table is empty: there is nothing to learn from'
            )
        ticks = ticks_per_second(rows['time'].to_numpy() if 'time' in rows else None)
        user, user_ids = number_ids(rows['user'])
        if series is None:
            item, item_ids = number_ids(rows['item'])
            nothing = np.full(len(item_ids), np.nan)
            items = pd.DataFrame(
                {'series': nothing.astype(object), 'position': nothing}
            )
        else:
            items = check_items(series, content, ticks)
            item, item_ids = number_ids(rows['item'], items['item'])
            item, listed = item[: len(rows)], item[len(rows) :]
            if not items.empty and not np.isin(listed, item).any():
                _refuse_other_id_type(rows['item'], items['item'])
            items = _by_index(items, listed, 'time' in rows)
            items = items.reindex(range(len(item_ids)))
        vectors = Words.fit(items) if words else None
        reading = Feedback.fit(rows, predict, earlier or Feedback())
        columns = _columns(rows, user, item, reading)
        seen_only = SeenOnly().append(seen, predict, 'time' in rows, ticks)
        return cls(columns, items, user_ids, item_ids, vectors, reading, seen_only)

    @property
    def time(self) -> np.ndarray | None:
        return self.columns.get('time')

    def __len__(self) -> int:
        return len(self.columns['user'])

    def __getitem__(self, rows: slice | np.ndarray) -> 'EventLog':
        """Some of the events, with all users and items."""
        return replace(self, columns={k: x[rows] for k, x in self.columns.items()})

    def table(self) -> pd.DataFrame:
        """A copy of the events, with raw ids and kinds."""
        ids = {'user': self.user_ids, 'item': self.item_ids}
        raw = {name: ids[name].raw.take(self.columns[name]) for name in ids}
        if (kinds := self.feedback.kinds) is not None:
            raw['kind'] = kinds.raw.array.take(self.columns['kind'], allow_fill=True)
        return pd.DataFrame(self.columns | raw)

    def in_whole_units(self) -> 'EventLog':
        """With event and release times rounded down, as a recommender counts them."""
        columns, items, time = self.columns, self.items, self.time
        if time is not None and time.dtype.kind == 'f' and (time % 1).any():
            columns = columns | {'time': np.floor(time)}
        if 'release' in items:
            items = items.assign(release=np.floor(items['release'].astype(float)))
        return replace(self, columns=columns, items=items)

    def store_columns(self) -> dict[str, np.ndarray]:
        """The columns of its `EventStore`, which are copies only where they differ."""
        columns = self.in_whole_units().columns
        time = np.arange(len(self)) if self.time is None else columns['time']
        events = {'user': columns['user'], 'item': columns['item'], 'time': time}
        return events | self.feedback.store_columns(columns)

    def oldest_first(self) -> 'EventLog':
        """The events by time, and then by row."""
        if self.time is None or (self.time[1:] >= self.time[:-1]).all():
            return self
        return self[self.time.argsort(kind='stable')]

    def append(self, events: Table, series: Table | None = None) -> 'EventLog':
        """Adds the events that it lacks to a log that runs oldest first.

        Users and items keep their indices, and new ones follow them. A row that repeats
        a known event corrects its rating. If the row is marked `seen_only`, it removes
        the event.
        """
        events, seen = split_seen_only(events)
        ticks, has_times = ticks_per_second(self.time), self.time is not None
        rows = check_events(events, self.feedback.names, ticks)
        self.feedback.warn_of_unread(events)
        if not rows.empty and ('time' in rows) != has_times:
            raise ValueError(
                "The new events have a column 'time' and the log has none, so they "
                'cannot be put in one order: leave the column out, or fit anew'
                if self.time is None
                else "The log has times, so the new events need a column 'time' too"
            )
        user_ids = _extend(self.user_ids, rows['user'])
        item_ids = _extend(self.item_ids, rows['item'])
        items, listed = self.items, np.empty(0, np.int64)
        if series is not None:
            given = _drop_misfit_vectors(check_items(series, True, ticks), items)
            if 'series' not in as_frame(series, 'series'):
                given = given.drop(columns=['series', 'position'])
            item_ids = _extend(item_ids, given['item'])
            listed = item_ids.find(given['item']).numpy()
            items = _update(items, _by_index(given, listed, has_times))
        if series is not None or len(items) < len(item_ids):
            items = items.reindex(range(len(item_ids)))
        words = self.words and self.words.updated(items, listed)
        feedback = self.feedback.extended(rows)
        seen_only = self.seen_only.append(seen, feedback.predict, has_times, ticks)
        ids = (user_ids, item_ids)
        log = EventLog(self.columns, items, *ids, words, feedback, seen_only)
        if seen_only is not self.seen_only:
            log = log.without_events_at(seen_only.since(self.seen_only))
        if rows.empty:
            return log
        user, item = user_ids.find(rows['user']), item_ids.find(rows['item'])
        new = replace(log, columns=_columns(rows, user.numpy(), item.numpy(), feedback))
        return log._merge(new.oldest_first())

    def without_events_at(self, seen: pd.DataFrame) -> 'EventLog':
        """Without the events that have the user, item and time of a row of `seen`.

        Such a row is an event whose rating was corrected to one that is too low.
        """
        if self.time is None or seen.empty:
            return self
        seen = seen.sort_values('time')
        marks = {
            'user': self.user_ids.places(seen['user'].tolist()),
            'item': self.item_ids.places(seen['item'].tolist()),
            'time': seen['time'].to_numpy(),
        }
        is_known = (marks['user'] >= 0) & (marks['item'] >= 0)
        marks = {name: x[is_known] for name, x in marks.items()}
        row = np.flatnonzero(np.isin(self.columns['user'], marks['user']))
        if 'rating' in self.columns:
            row = row[~np.isnan(self.columns['rating'][row])]
        if len(row):
            row = row[known_by_time(marks, self[row].columns)]
        if len(row) in (0, len(self)):  # A log is never empty.
            return self
        return self[np.delete(np.arange(len(self)), row)]

    def following(self, earlier: 'EventLog') -> 'EventLog':
        """With the `seen_only` rows of an earlier log, but for users who are gone."""
        raw, has_times = earlier.user_ids.raw, self.time is not None
        table = earlier.seen_only.table()
        table = table[~table['user'].isin(raw[self.user_ids.find(raw).numpy() < 0])]
        if has_times and 'time' not in table:
            table['time'] = self.columns['time'].min()
        return replace(self, seen_only=self.seen_only.append(table, None, has_times))

    def _merge(self, new: 'EventLog') -> 'EventLog':
        """Inserts the events that it lacks, and corrects the ratings of the others."""
        if self.time is None:
            fresh = ~known_by_order(self.columns, new.columns)
            at = np.full(fresh.sum(), len(self))
        else:
            fresh = ~known_by_time(self.columns, new.columns)
            at = self.time.searchsorted(new.columns['time'][fresh], side='right')
        columns = dict(self.columns)
        if 'rating' in columns and not fresh.all():
            columns['rating'] = corrected_ratings(columns, new[~fresh].columns)
        for name, old in columns.items():
            added = new.columns[name][fresh]
            old = old.astype(np.result_type(old, added), copy=False)
            is_later = (at == len(self)).all()  # Then a plain copy is much faster.
            columns[name] = (
                np.append(old, added) if is_later else np.insert(old, at, added)
            )
        return replace(self, columns=columns)


def _columns(
    rows: pd.DataFrame, user: np.ndarray, item: np.ndarray, feedback: Feedback
) -> dict[str, np.ndarray]:
    """The columns of checked rows, with indices in place of their ids."""
    columns = {'user': user.astype(np.int32), 'item': item.astype(np.int32)}
    if 'time' in rows:
        columns['time'] = rows['time'].to_numpy(copy=True)
    return columns | feedback.log_columns(rows)


def _by_index(items: pd.DataFrame, index: np.ndarray, has_times: bool) -> pd.DataFrame:
    """A checked table of items, labelled by their indices in place of their ids."""
    if 'release' in items and not has_times:
        warnings.warn('Release times are ignored: the events have none', stacklevel=4)
        items = items.drop(columns='release')
    if 'withdrawn' in items and not has_times:
        is_withdrawn = [x is not False for x in items['withdrawn'].tolist()]
        if is_withdrawn != items['withdrawn'].tolist():
            message = "A time in 'withdrawn' counts as true: the events have no times"
            warnings.warn(message, stacklevel=4)
        items = items.assign(withdrawn=pd.Series(is_withdrawn, dtype=object))
    return items.drop(columns='item').set_axis(index)


def _drop_misfit_vectors(given: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """`given`, without its `features` if they are not as long as those of `items`."""
    firsts = (x['features'].dropna()[:1] for x in (given, items) if 'features' in x)
    lengths = [len(vector) for first in firsts for vector in first]
    if len(set(lengths)) < 2:
        return given
    warnings.warn(
        f"The items' column 'features' is ignored: its vectors have {lengths[0]} "
        f'entries, and the earlier ones {lengths[1]}',
        stacklevel=4,
    )
    return given.drop(columns='features')


def _update(items: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """`items`, with the rows and columns of `given` added or replaced."""
    columns = dict(items.items())
    for name, column in given.items():
        others = items[name].drop(given.index, errors='ignore') if name in items else []
        if len(others):
            is_role = name in ROLES
            column = pd.concat([others, column]) if is_role else joined(others, column)
        columns[name] = column
    return pd.DataFrame(columns)


def _extend(ids: IdMap, column: pd.Series) -> IdMap:
    unknown = column[ids.find(column).numpy() < 0]
    if unknown.empty:
        return ids
    new = number_ids(unknown)[1].raw
    if new.dtype == ids.raw.dtype:
        return IdMap(ids.raw.append(new))
    return IdMap(index_ids(ids.raw.tolist() + new.tolist()))


def _refuse_other_id_type(taken: pd.Series, listed: pd.Series) -> None:
    one, other = taken.iloc[:1].tolist()[0], listed.iloc[:1].tolist()[0]
    if isinstance(one, str) != isinstance(other, str):
        raise ValueError(
            f"Column 'item' has text in one table and numbers in the other, so no "
            f'id matches: row 0 is {one!r} in the events and {other!r} in the series'
        )
