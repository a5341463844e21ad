"""The targets of a log that is trained on whole, in little more memory than theirs."""

from collections.abc import Callable

import numpy as np
import torch

from ..events.event_log import EventLog
from ..events.feedback import PREDICTED
from ..events.index import ends_below
from ..events.schema import Schema
from ..events.store import EventStore
from ..events.targets import Targets
from .build import to_store
from .split import Stage, targets_at

#: Targets are made for so many events at a time.
PIECE = 2**20


def hold_out_last(
    log: EventLog, choose: Callable[[np.ndarray], np.ndarray], max_sequels: int
) -> Stage:
    """Some users' last events as targets, with the store of all others as `data`.

    The targets are those of `leave_one_out(test=False)`, in the store's ordinals.
    `choose` picks the users from those who have three events or more.
    """
    user, size = log.columns['user'], len(log.user_ids)
    is_predicted = log.feedback.store_columns(log.columns).get(PREDICTED, np.True_)
    count = np.bincount(user if is_predicted.all() else user[is_predicted])
    is_chosen = np.isin(np.arange(size), choose(np.flatnonzero(count >= 3)))
    latest_first = np.flatnonzero(is_chosen[user] & is_predicted)[::-1]
    users, first = np.unique(user[latest_first], return_index=True)
    row, users = latest_first[first], users.astype(np.int64)

    store = to_store(log, max_sequels, Schema(), without=row)
    index, limit = store.index, row - np.sort(row).searchsorted(row)
    cutoff = index.row[ends_below(index.user_ptr, index.row, users, limit) - 1]
    time = row if log.time is None else log.time[row] // 1
    numbers = (x.astype(np.int64) for x in (users, cutoff, log.columns['item'][row]))
    return Stage(store, Targets(*map(torch.from_numpy, (*numbers, time))))


def all_targets(store: EventStore, finish: Callable[[Stage], Targets]) -> Targets:
    """Each predicted event but its user's first, with 32-bit numbers.

    `finish` may drop or change targets, and is given a piece of them at a time.
    """
    user, size = store.index.user, 0
    columns = [np.empty(len(store), np.int32) for _ in range(3)]
    columns.append(np.empty_like(store.columns['time']))
    for start in range(1, len(store), PIECE):
        slot = np.arange(start, min(start + PIECE, len(store)))
        slot = slot[(user[slot] == user[slot - 1]) & (store.taken[slot] >= 0)]
        piece = finish(Stage(store, targets_at(store, slot)))
        for column, values in zip(columns, vars(piece).values()):
            column[size : size + len(piece)] = values.numpy()
        size += len(piece)
    return Targets(*(torch.from_numpy(column[:size]) for column in columns))
