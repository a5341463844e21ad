import copy
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..events.store import EventStore
from ..events.tables import to_log_times
from ..events.targets import Targets
from ..events.timestamps import ticks_per_second
from .cut import cut_graph
from .from_graph import store_of
from .structure import share_event_attrs


class Stage(NamedTuple):
    """The events that may be read (`data`), and what to predict from them."""

    data: HeteroData
    targets: Targets


class Split(NamedTuple):
    """A graph cut for training, validation and testing.

    Training and validation read the same graph. The test graph also has the
    validation events, marked `private`: only their own users get to see them.
    All three keep the nodes and the ordinals of the whole graph.
    """

    train: Stage
    val: Stage
    test: Stage


def leave_one_out(
    data: HeteroData, *, test: bool = True, edge_type: EdgeType | None = None
) -> Split:
    """Holds out each user's last event to test, and the one before to validate.

    A user with fewer than three events is only trained on. A target's cutoff is
    its user's previous event. A user's timed edges and nodes of other types end there
    too.

    Args:
        data: A sequel graph.
        test: If `False`, there are no test targets, and the last event validates.
        edge_type: The events, where the graph has several behaviours.

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0] * 4, 'item': [0, 1, 2, 3]})
        >>> [stage.targets.item.tolist() for stage in leave_one_out(data)]
        [[1], [2], [3]]
    """
    store = store_of(data, edge_type)
    later = _count_later(store)
    is_test = (later == 0) & test
    is_val = later == int(test)
    if not is_val.any():  # It can still be trained on, and `evaluate` refuses it.
        message = 'The split holds out no targets: no user has three events to predict'
        warnings.warn(message, stacklevel=2)
    return _make_split(
        data,
        store,
        in_train=~(is_val | is_test),
        in_test=~is_test,
        val_slots=np.flatnonzero(is_val),
        test_slots=np.flatnonzero(is_test),
    )


def time_split(
    data: HeteroData,
    val_ratio: float = 0.02,
    test_ratio: float = 0.1,
    *,
    at: Any = None,
    edge_type: EdgeType | None = None,
) -> Split:
    """Cuts the whole log at two moments: one to validate, a later one to test.

    The targets are each user's first event after a cut, for the users who have
    one before it. Their cutoff is the cut itself. Timed edges and nodes of other types
    are cut there too.

    Args:
        data: A sequel graph.
        val_ratio: The share of all events that lie between the two cuts.
        test_ratio: The share of all events that lie after the second cut.
        at: A time or a date, in place of `test_ratio`. Events from then on lie
            after the second cut.
        edge_type: The events, where the graph has several behaviours.

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0] * 10, 'item': range(10)})
        >>> time_split(data, val_ratio=0.2, test_ratio=0.2).test.targets.item
        tensor([8])
    """
    if not (0 <= val_ratio < 1 and 0 < test_ratio < 1):
        raise ValueError(
            f"'val_ratio' and 'test_ratio' must lie between 0 and 1, got "
            f'{val_ratio} and {test_ratio}'
        )
    store = store_of(data, edge_type)
    before_test = len(store) - round(test_ratio * len(store))
    if at is not None:
        ticks = ticks_per_second(store.columns['time'])
        moment = to_log_times(pd.Series([at], name='at'), 'arguments', ticks).to_numpy()
        before_test = int(store.limit_at(moment, inclusive=False)[0])
    before_val = before_test - round(val_ratio * len(store))
    if before_val < 1 or before_test == len(store):
        raise ValueError(
            f'The split leaves {max(before_val, 0)} of {len(store)} events to '
            f'train on and {len(store) - before_test} to test on'
        )

    test_slots = _first_after(store, before_test, len(store))
    if len(test_slots) == 0:
        raise ValueError(
            f'The split has no test targets: no user has events on both sides of the '
            f'cut, which {len(store) - before_test:,} of {len(store):,} events follow. '
            f'Cut elsewhere, or leave one out where users are short sessions.'
        )
    index = store.index
    in_train, in_test = index.row < before_val, index.row < before_test
    return _make_split(
        data,
        store,
        in_train,
        in_test,
        _first_after(store, before_val, before_test),
        test_slots,
        limits=(before_val, before_test),
    )


def _count_later(store: EventStore) -> np.ndarray:
    """How many of its user's events follow each slot; 2 for a user with under three."""
    index, is_predicted = store.index, store.taken >= 0
    before = np.append(0, is_predicted.cumsum())  # Other kinds do not count.
    start, stop = (
        before[x][index.user] for x in (index.user_ptr[:-1], index.user_ptr[1:])
    )
    return np.where(is_predicted & (stop - start >= 3), stop - before[1:], 2)


def _later_slots(store: EventStore, mask: np.ndarray) -> np.ndarray:
    """The slots of `mask` that are predicted, and are not their user's first."""
    user, mask = store.index.user, mask & (store.taken >= 0)
    return 1 + np.flatnonzero((user[1:] == user[:-1]) & mask[1:])


def _first_after(store: EventStore, limit: int, stop: int) -> np.ndarray:
    """Each user's first target in the rows `limit` to `stop - 1`, if it has a past."""
    index = store.index
    slots = _later_slots(store, (limit <= index.row) & (index.row < stop))
    user = index.user[slots]
    is_first = np.diff(user, prepend=-1) != 0
    return slots[is_first & (index.row[index.user_ptr[user]] < limit)]


def targets_at(
    store: EventStore, slots: np.ndarray, limit: int | None = None
) -> Targets:
    """The slots' events, asked after `limit` events or else after the slot before."""
    index = store.index
    last = index.row[slots - 1] if limit is None else np.full(len(slots), limit - 1)
    user, item = (torch.from_numpy(x[slots]).long() for x in (index.user, index.item))
    time = torch.from_numpy(store.columns['time'][index.row[slots]])
    return Targets(user, torch.from_numpy(store.ordinal_of(last)), item, time)


def _make_split(
    data: HeteroData,
    store: EventStore,
    in_train: np.ndarray,
    in_test: np.ndarray,
    val_slots: np.ndarray,
    test_slots: np.ndarray,
    limits: tuple[int | None, int | None] = (None, None),
) -> Split:
    schema, events = store.schema, data[store.schema.interacts]

    def edges(slots: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(store.edge_of(store.index.row[slots]))

    def targets(slots: np.ndarray, limit: int | None = None) -> Targets:
        time = events.time[edges(slots)].cpu()  # In the graph's own type.
        return replace(targets_at(store, slots, limit), time=time)

    private = torch.zeros(len(store), dtype=torch.bool)
    if 'private' in events:
        private |= events.private.bool().cpu()
    private[edges(val_slots)] = True
    marked = copy.copy(data)
    marked[schema.interacts].private = private
    # A store is kept with its graph's `ordinal` tensor, so this one needs its own.
    marked[schema.interacts].ordinal = events.ordinal.view(-1)
    share_event_attrs(marked, schema)

    train_data = cut_graph(data, store, in_train, by_user=limits[0] is None)
    test_data = cut_graph(marked, store, in_test, by_user=limits[1] is None)
    return Split(
        Stage(train_data, targets(_later_slots(store, in_train))),
        Stage(train_data, targets(val_slots, limits[0])),
        Stage(test_data, targets(test_slots, limits[1])),
    )
