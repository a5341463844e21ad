"""The one copy of the events that samplers, baselines and the recommender read."""

import copy
from collections.abc import Callable
from functools import cached_property
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .catalogue import Catalogue, catalogue_attrs
from .content import content_arrays
from .event_log import EventLog
from .feedback import KIND, LIKING, PREDICTED, UNRATED
from .index import EventIndex
from .schema import Schema
from .tables import withdrawal_times

#: A cutoff that every event lies before.
END = 2**62


def count_until(times: np.ndarray, time: np.ndarray, inclusive: bool) -> np.ndarray:
    """How many of the sorted `times` lie up to each time, or strictly before it."""
    if times.dtype.kind == 'i' and time.dtype.kind == 'f':
        # NumPy would otherwise make floats of the whole column.
        whole = np.floor(time) if inclusive else np.ceil(time)
        time = whole.clip(-(2.0**63), np.nextafter(2.0**63, 0)).astype(np.int64)
    return times.searchsorted(time, side='right' if inclusive else 'left')


class EventStore:
    """Events as named columns, oldest first, with one index and the catalogue.

    It never changes, and all that it holds are flat NumPy arrays. An event's *row* is
    its place in the columns, and a *limit* is a number of rows that may be read.

    Attributes:
        columns: `user`, `item` and `time`, and where they apply: `ordinal` and `edge`
            (an event's ordinal and edge id, if they are not its row) and `private`;
            `liking`, `event_kind` and `is_predicted`.
        catalogue: The items, as a :class:`Catalogue`.
        content: What the items are about, where the graph has that: its tensors
            `content_word`, `content_weight` and `content_vector`.
        withdrawn: The time from which each item is not eligible, or `None` if the
            items have no such times.
        num_users: The number of users.
        num_items: The number of items.
    """

    #: Whether it is a segment, whose events follow those of another store.
    #:
    #: :meta private:
    follows = False
    #: Whether its times were given. Those of a bare history are synthetic.
    #:
    #: :meta private:
    has_real_times = True

    def __init__(
        self,
        columns: dict[str, np.ndarray],
        num_users: int,
        catalogue: Catalogue,
        schema: Schema,
        content: dict[str, np.ndarray] | None = None,
        withdrawn: np.ndarray | None = None,
    ) -> None:
        self.content, self.withdrawn = content or {}, withdrawn
        self.columns = columns
        self.catalogue = catalogue
        self.schema = schema
        self.num_users = num_users
        self.num_items = len(catalogue.series)
        rows = np.arange(len(self), dtype=np.int32)
        ends = (columns['user'], columns['item'], num_users, self.num_items)
        self.index = EventIndex.of(rows, *ends)
        # The events that may inform other users' predictions.
        self.public = self.index
        if 'private' in columns:
            self.public = EventIndex.of(rows[~columns['private']], *ends)
        # Each slot's item, or -1 where its event does not make the item a seen one.
        self.taken = self.index.item
        if PREDICTED in columns:
            self.taken = np.where(columns[PREDICTED][self.index.row], self.taken, -1)

    @classmethod
    def from_log(
        cls,
        log: EventLog,
        max_sequels: int,
        schema: Schema,
        without: np.ndarray | None = None,
    ) -> 'EventStore':
        """The store of a log that runs oldest first. `store_of` gives that of a graph.

        It shares the log's columns, unless it is to be `without` some rows.

        :meta private:
        """
        log = log.in_whole_units()
        columns = log.store_columns()
        if without is not None:
            columns = {name: np.delete(x, without) for name, x in columns.items()}
        catalogue = Catalogue.of(*catalogue_attrs(log.items, max_sequels))
        content = content_arrays(log.items, log.words)
        withdrawn = withdrawal_times(log.items)
        return cls(columns, len(log.user_ids), catalogue, schema, content, withdrawn)

    def __len__(self) -> int:
        return len(self.columns['user'])

    def select(self, mask: np.ndarray) -> 'EventStore':
        """The store of some of the rows, which keep their ordinals.

        :meta private:
        """
        columns = {name: column[mask] for name, column in self.columns.items()}
        columns['ordinal'] = self.ordinal_of(np.flatnonzero(mask))
        return self.with_events(columns, self.num_users)

    def with_events(
        self, columns: dict[str, np.ndarray], num_users: int
    ) -> 'EventStore':
        """A store of other events, on the same items.

        :meta private:
        """
        items = (self.catalogue, self.schema, self.content, self.withdrawn)
        return EventStore(columns, num_users, *items)

    def segment(self, item: np.ndarray, time: np.ndarray) -> 'EventStore':
        """A small store of events that follow this one's. Its one user is a new one.

        Its times count as synthetic.

        :meta private:
        """
        user = np.zeros(len(item), np.int32)
        columns = {'user': user, 'item': item.astype(np.int32), 'time': time}
        for name, usual in [(LIKING, UNRATED), (KIND, 0)]:
            if name in self.columns:
                columns[name] = np.full(len(item), usual, self.columns[name].dtype)
        segment = self.with_events(columns, 1)
        segment.follows, segment.has_real_times = True, False
        return segment

    def hiding(self, private: np.ndarray) -> 'EventStore':
        """The store in which nobody learns from the marked events of others.

        :meta private:
        """
        store, rows = copy.copy(self), np.flatnonzero(~private).astype(np.int32)
        ends = (self.columns['user'], self.columns['item'])
        store.columns = self.columns | {'private': private}
        store.public = EventIndex.of(rows, *ends, self.num_users, self.num_items)
        vars(store).pop('first_row', None)
        return store

    @cached_property
    def first_row(self) -> np.ndarray:
        """The row of each item's first public event, or the largest integer if none.

        :meta private:
        """
        ptr, row = self.public.item_ptr, self.public.item_row
        first = np.full(self.num_items, np.iinfo(row.dtype).max, row.dtype)
        is_taken = ptr[:-1] < ptr[1:]
        first[is_taken] = row[ptr[:-1][is_taken]]
        return first

    @property
    def last_ordinal(self) -> int:
        """:meta private:"""
        return int(self.cutoff_of(np.array([len(self)]))[0])

    def ordinal_of(self, row: np.ndarray) -> np.ndarray:
        """:meta private:"""
        return self._column_or_row('ordinal', row)

    def edge_of(self, row: np.ndarray) -> np.ndarray:
        """:meta private:"""
        return self._column_or_row('edge', row)

    def limit_of(self, cutoff: np.ndarray) -> np.ndarray:
        """How many events have an ordinal up to each cutoff.

        :meta private:
        """
        if 'ordinal' in self.columns:
            return self.columns['ordinal'].searchsorted(cutoff, side='right')
        return np.minimum(np.maximum(cutoff + 1, 0), len(self))

    def limit_at(self, time: np.ndarray, inclusive: bool = True) -> np.ndarray:
        """How many events lie up to each time, or before it.

        :meta private:
        """
        return count_until(self.columns['time'], time, inclusive)

    def cutoff_of(self, limit: np.ndarray) -> np.ndarray:
        """The ordinal of the last event below each limit, or -1.

        :meta private:
        """
        cutoff = np.full(len(limit), -1)
        cutoff[limit > 0] = self.ordinal_of(limit[limit > 0] - 1)
        return cutoff

    def time_of(self, limit: np.ndarray) -> np.ndarray:
        """The time of the last event below each limit, or else `-END`.

        :meta private:
        """
        time = np.full(len(limit), -END, self.columns['time'].dtype)
        time[limit > 0] = self.columns['time'][limit[limit > 0] - 1]
        return time

    def last_below(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """The ordinal and the time of the last event below one limit, or -1 and 0.

        :meta private:
        """
        time, row = self.columns['time'], np.array([limit - 1])
        if limit == 0:
            return row, np.zeros(1, time.dtype)
        return self.ordinal_of(row), time[row]

    def _column_or_row(self, name: str, row: np.ndarray) -> np.ndarray:
        values = self.columns[name][row] if name in self.columns else row
        return values.astype(np.int64, copy=False)


def _reduce(store: EventStore) -> tuple[Any, ...]:
    """Hands a store to another process through shared memory, as torch does tensors.

    A forked loader worker shares its parent's arrays anyway. A spawned one would copy.
    """
    shared: dict[int, Tensor] = {}  # `index` and `public` may be one.

    def share(array: np.ndarray) -> Tensor:
        if isinstance(array.base, Tensor) and array.base.is_shared():
            return array.base
        if id(array) not in shared:
            shared[id(array)] = torch.from_numpy(array).share_memory_()
        return shared[id(array)]

    state = _convert(vars(store), np.ndarray, share)
    # This process moves over too, so that the next worker gets the same memory.
    vars(store).update(_convert(state, Tensor, Tensor.numpy))
    return _rebuild, (state,)


def _rebuild(state: dict[str, Any]) -> EventStore:
    store = EventStore.__new__(EventStore)
    vars(store).update(_convert(state, Tensor, Tensor.numpy))
    return store


def _convert(value: Any, kind: type, change: Callable) -> Any:
    if isinstance(value, dict):
        return {name: _convert(x, kind, change) for name, x in value.items()}
    if isinstance(value, EventIndex | Catalogue):
        return type(value)(*map(change, value))
    return change(value) if isinstance(value, kind) else value


ForkingPickler.register(EventStore, _reduce)
