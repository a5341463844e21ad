"""Chooses the events that become targets, for the splits and for `fit` alike."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from .event_log import EventLog
from .feedback import PREDICTED
from .index import ends_below
from .schema import Schema
from .store import EventStore
from .targets import Targets

#: A user with fewer events of the predicted kinds is only trained on.
MIN_EVENTS = 3
#: Training targets are made for this many events at a time, which bounds the memory.
CHUNK = 2**20


class Examples(NamedTuple):
    """Targets with the store that they read: a `Stage` that needs no graph."""

    store: EventStore
    targets: Targets


def last_events(columns: Mapping[str, np.ndarray], count: int) -> list[np.ndarray]:
    """The rows of the users' last events, then of those before, up to `count` times.

    Only predicted kinds count, and only users with :data:`MIN_EVENTS`, in their order.
    """
    user = columns['user']
    row = np.arange(len(user), dtype=np.int32)
    if PREDICTED in columns:
        user, row = user[columns[PREDICTED]], row[columns[PREDICTED]]
    has_enough = np.bincount(user) >= MIN_EVENTS
    found: list[np.ndarray] = []
    for _ in range(count):
        if found:
            row[np.isin(row, found[-1])] = -1
        last = np.full(len(has_enough), -1, np.int32)
        np.maximum.at(last, user, row)
        found.append(last[has_enough].astype(np.int64))
    return found


def predictable_events(
    store: EventStore, start: int = 1, stop: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the predicted events that are not their user's first, by user.

    Only the slots from `start` to before `stop` are looked at. The second result has
    the ordinals of the users' previous events.
    """
    index = store.index
    slot = np.arange(*slice(start, stop).indices(len(store)))
    slot = slot[(index.user[slot] == index.user[slot - 1]) & (store.taken[slot] >= 0)]
    return index.row[slot], store.ordinal_of(index.row[slot - 1])


def events_between(store: EventStore, start: int, stop: int) -> np.ndarray:
    """The rows of the predicted events from `start` to before `stop`."""
    row = np.arange(start, stop)
    return row[store.columns[PREDICTED][row]] if PREDICTED in store.columns else row


def previous_ordinal(
    store: EventStore, user: np.ndarray, limit: np.ndarray
) -> np.ndarray:
    """The ordinal of each user's last event below a limit. There must be one."""
    index = store.index
    end = ends_below(index.user_ptr, index.row, user.astype(np.int64), limit)
    return store.ordinal_of(index.row[end - 1])


def targets_of(
    columns: Mapping[str, np.ndarray], row: np.ndarray | slice, cutoff: np.ndarray
) -> Targets:
    """The events in some rows of a store's columns, as targets with these cutoffs."""
    user, item = (columns[name][row].astype(np.int64) for name in ('user', 'item'))
    return Targets(*map(torch.from_numpy, (user, cutoff, item, columns['time'][row])))


def hold_out_last(
    log: EventLog, choose: Callable[[np.ndarray], np.ndarray], max_sequels: int
) -> Examples:
    """The validation of `leave_one_out(test=False)`, without building its graphs.

    `choose` picks some of the users' last events, which are given by their rows. The
    store has all other events, and numbers them anew.
    """
    columns = log.store_columns()
    (row,) = last_events(columns, 1)
    row = row[np.isin(row, choose(row))]
    held_out = {name: column[row] for name, column in columns.items()}
    del columns  # Some of them are copies as long as the log.
    store = EventStore.from_log(log, max_sequels, Schema(), without=row)
    limit = row - np.sort(row).searchsorted(row)
    cutoff = previous_ordinal(store, held_out['user'], limit)
    return Examples(store, targets_of(held_out, slice(None), cutoff))


def all_targets(store: EventStore, finish: Callable[[Examples], Targets]) -> Targets:
    """All :func:`predictable_events` as targets, in 32-bit numbers.

    `finish` may drop or change targets, and is given a chunk of them at a time.
    """
    columns = [np.empty(len(store), np.int32) for _ in range(3)]
    columns.append(np.empty_like(store.columns['time']))
    size = 0
    for start in range(1, len(store), CHUNK):
        stop = start + CHUNK
        chunk = targets_of(store.columns, *predictable_events(store, start, stop))
        chunk = finish(Examples(store, chunk))
        for column, values in zip(columns, chunk.tensors().values()):
            column[size : size + len(chunk)] = values.numpy()
        size += len(chunk)
    return Targets(*(torch.from_numpy(column[:size]) for column in columns))
