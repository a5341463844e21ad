"""Splits a graph into stages for training, validation and testing."""

import copy
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..events.eligibility import is_repeat
from ..events.hold_out import (
    events_between,
    last_events,
    predictable_events,
    previous_ordinal,
    targets_of,
)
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
    In a streaming split, each graph has all events up to the end of its stage instead.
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
            (default: :obj:`True`)
        edge_type: The events, where the graph has several behaviours.
            (default: :obj:`None`)

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0] * 4, 'item': [0, 1, 2, 3]})
        >>> [stage.targets.item.tolist() for stage in leave_one_out(data)]
        [[1], [2], [3]]
    """
    store = store_of(data, edge_type)
    last = last_events(store.columns, 2 if test else 1)
    val_rows, test_rows = last[-1], last[0] if test else last[0][:0]
    if len(val_rows) == 0:  # It can still be trained on, and `evaluate` refuses it.
        message = 'The split holds out no targets: no user has three events to predict'
        warnings.warn(message, stacklevel=2)
    return _make_split(data, store, val_rows, test_rows)


def time_split(
    data: HeteroData,
    val_ratio: float = 0.02,
    test_ratio: float = 0.1,
    *,
    at: Any = None,
    targets: Literal['first', 'all'] = 'first',
    edge_type: EdgeType | None = None,
) -> Split:
    """Cuts the whole log at two moments: one to validate, a later one to test.

    Timed edges and nodes of other types are cut there too.

    Args:
        data: A sequel graph.
        val_ratio: The share of all events that lie between the two cuts.
            (default: :obj:`0.02`)
        test_ratio: The share of all events that lie after the second cut.
            (default: :obj:`0.1`)
        at: A time or a date, in place of `test_ratio`. Events from then on lie
            after the second cut. (default: :obj:`None`)
        targets: With `'first'`, they are each user's first event after a cut, for the
            users who have one before it, and their cutoff is the cut itself. `'all'`
            is for streaming evaluation, as in TGB: every event is a target, in the
            order of time and a new user's too, and sees all events strictly before
            its time. No cut then parts events of one time.
            **Each graph then holds its own targets**, so read it through a sampler.
            (default: :obj:`'first'`)
        edge_type: The events, where the graph has several behaviours.
            (default: :obj:`None`)

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0] * 10, 'item': range(10)})
        >>> time_split(data, val_ratio=0.2, test_ratio=0.2).test.targets.item
        tensor([8])
        >>> time_split(data, 0.2, 0.2, targets='all').test.targets.item
        tensor([8, 9])
    """
    if targets not in ('first', 'all'):
        raise ValueError(f"'targets' must be 'first' or 'all', got {targets!r}")
    if not (0 <= val_ratio < 1 and 0 < test_ratio < 1):
        raise ValueError(
            f"'val_ratio' and 'test_ratio' must lie between 0 and 1, got "
            f'{val_ratio} and {test_ratio}'
        )
    store = store_of(data, edge_type)
    before_test = len(store) - round(test_ratio * len(store))
    if at is not None:
        moment = _to_times(store, [at], 'at')
        before_test = int(store.limit_at(moment, inclusive=False)[0])
    before_val = before_test - round(val_ratio * len(store))
    if targets == 'all' and before_val >= 1:
        last = store.time_of(np.array([before_val, before_test]))
        before_val, before_test = store.limit_at(last).tolist()
    if before_val < 1 or before_test == len(store):
        raise ValueError(
            f'The split leaves {max(before_val, 0)} of {len(store)} events to '
            f'train on and {len(store) - before_test} to test on'
        )
    if targets == 'all':
        return _streaming_split(data, store, before_val, before_test)

    test_rows = _first_events(store, before_test, len(store))
    if len(test_rows) == 0:
        raise ValueError(
            f'The split has no test targets: no user has events on both sides of the '
            f'cut, which {len(store) - before_test:,} of {len(store):,} events follow. '
            f"Cut elsewhere, or set targets='all' where users are short sessions."
        )
    val_rows = _first_events(store, before_val, before_test)
    return _make_split(data, store, val_rows, test_rows, (before_val, before_test))


def horizon_targets(
    data: HeteroData,
    start: Any,
    end: Any,
    *,
    exclude_seen: bool = True,
    edge_type: EdgeType | None = None,
) -> Targets:
    """Asks at each `start` for all items that each user takes before its `end`.

    There is a target for each distinct item, and it sees the events before `start`.
    :class:`NextItemLoader` with `multi_label=True` makes one seed of those that
    share a user and a `start`.

    Args:
        data: A sequel graph. To train, take that of `split.train`, so that no horizon
            reaches a held-out event.
        start: A time or a date, or several.
        end: One for each `start`.
        exclude_seen: Whether to leave out the items that their user took before
            `start`. (default: :obj:`True`)
        edge_type: The events, where the graph has several behaviours.
            (default: :obj:`None`)

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5), 'time': range(5)})
        >>> targets = horizon_targets(data, start=[1, 3], end=[3, 5])
        >>> targets.cutoff.tolist(), targets.item.tolist()
        ([0, 0, 2, 2], [1, 2, 3, 4])
    """
    store = store_of(data, edge_type)
    start, end = _to_times(store, start, 'start'), _to_times(store, end, 'end')
    if len(start) == 0 or len(start) != len(end) or (end <= start).any():
        raise ValueError("Expected one or more 'start', each with a later 'end'")
    limits = [store.limit_at(time, inclusive=False) for time in (start, end)]
    user, item = store.columns['user'], store.columns['item']
    rows = [events_between(store, *span) for span in zip(*limits)]
    pairs = [np.unique(user[row].astype(np.int64) << 32 | item[row]) for row in rows]
    count, pair = [len(x) for x in pairs], np.concatenate(pairs)
    cutoff = store.cutoff_of(limits[0]).repeat(count)
    columns = (pair >> 32, cutoff, pair & (2**32 - 1), start.repeat(count))
    found = Targets(*map(torch.from_numpy, columns))
    return found[~is_repeat(store, found)] if exclude_seen else found


def stream_start(data: HeteroData) -> int | None:
    """The ordinal from which a streaming split's graph holds held-out targets."""
    return getattr(data, 'stream_start', None)


def _to_times(store: EventStore, moments: Any, name: str) -> np.ndarray:
    """One or several times or dates, in the units of the log."""
    moments = moments.tolist() if isinstance(moments, torch.Tensor) else moments
    ticks = ticks_per_second(store.columns['time'])
    return to_log_times(pd.Series(moments, name=name), 'arguments', ticks).to_numpy()


def _first_events(store: EventStore, start: int, stop: int) -> np.ndarray:
    """Each user's first target among the rows `start` to `stop - 1`, given a past."""
    index, row = store.index, predictable_events(store)[0]
    row = row[(start <= row) & (row < stop)]
    user = store.columns['user'][row]
    is_first = np.diff(user, prepend=-1) != 0
    return row[is_first & (index.row[index.user_ptr[user]] < start)]


def _streaming_split(data: HeteroData, store: EventStore, *limits: int) -> Split:
    """The split in which every event is a target, and sees all before its time."""

    def stage(start: int, stop: int) -> Stage:
        row = events_between(store, start, stop)
        limit = store.limit_at(store.columns['time'][row], inclusive=False)
        graph = cut_graph(data, store, store.index.row < stop, by_user=False)
        if start > 0:
            graph.stream_start = int(store.ordinal_of(np.array([start]))[0])
        return Stage(graph, _targets(data, store, row, store.cutoff_of(limit)))

    return Split(*map(stage, (0, *limits), (*limits, len(store))))


def _targets(
    data: HeteroData, store: EventStore, row: np.ndarray, cutoff: np.ndarray
) -> Targets:
    """Some rows of the store as targets, whose times have the dtype of the graph's."""
    time = data[store.schema.interacts].time[torch.from_numpy(store.edge_of(row))]
    return replace(targets_of(store.columns, row, cutoff), time=time.cpu())


def _make_split(
    data: HeteroData,
    store: EventStore,
    val_rows: np.ndarray,
    test_rows: np.ndarray,
    limits: tuple[int, int] | None = None,
) -> Split:
    """The split whose targets are these rows of the store.

    With `limits`, the training and the test graph have that many first events. Without,
    they lack just the targets, each of which follows its user's previous event.
    """
    schema, events = store.schema, data[store.schema.interacts]
    targets = partial(_targets, data, store)
    in_train, in_test = np.ones((2, len(store)), bool)
    if limits is None:
        in_train[val_rows] = in_train[test_rows] = in_test[test_rows] = False
        val_cutoff, test_cutoff = (
            previous_ordinal(store, store.columns['user'][row], row)
            for row in (val_rows, test_rows)
        )
    else:
        in_train[limits[0] :] = in_test[limits[1] :] = False
        val_cutoff, test_cutoff = (
            store.cutoff_of(np.full(len(row), limit))
            for row, limit in zip((val_rows, test_rows), limits)
        )
    row, cutoff = predictable_events(store)
    is_trained_on = in_train[row]

    private = torch.zeros(len(store), dtype=torch.bool)
    if 'private' in events:
        private |= events.private.bool().cpu()
    private[torch.from_numpy(store.edge_of(val_rows))] = True
    marked = copy.copy(data)
    marked[schema.interacts].private = private
    # Stores are cached by their graph's `ordinal` tensor, so this one needs its own.
    marked[schema.interacts].ordinal = events.ordinal.view(-1)
    share_event_attrs(marked, schema)

    by_user, slot_row = limits is None, store.index.row
    train_data = cut_graph(data, store, in_train[slot_row], by_user)
    test_data = cut_graph(marked, store, in_test[slot_row], by_user)
    return Split(
        Stage(train_data, targets(row[is_trained_on], cutoff[is_trained_on])),
        Stage(train_data, targets(val_rows, val_cutoff)),
        Stage(test_data, targets(test_rows, test_cutoff)),
    )
