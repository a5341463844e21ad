import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from .index import GraphIndex
from .schema import Schema
from .structure import share_event_attrs
from .tables import to_seconds
from .targets import Targets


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


def leave_one_out(data: HeteroData, *, test: bool = True) -> Split:
    """Holds out each user's last event to test, and the one before to validate.

    A user with fewer than three events is only trained on. A target's cutoff is
    its user's previous event.

    Args:
        data: A sequel graph.
        test: If `False`, there are no test targets, and the last event validates.

    Example:
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0] * 4, 'item': [0, 1, 2, 3]})
        >>> [stage.targets.item.tolist() for stage in leave_one_out(data)]
        [[1], [2], [3]]
    """
    index = GraphIndex.of(data)
    log = index.log
    start, stop = log.user_ptr[log.user], log.user_ptr[log.user + 1]
    events_after = np.where(stop - start >= 3, stop - 1 - np.arange(len(stop)), 2)
    is_test = (events_after == 0) & test
    is_val = events_after == int(test)
    return _make_split(
        data,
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
) -> Split:
    """Cuts the whole log at two moments: one to validate, a later one to test.

    The targets are each user's first event after a cut, for the users who have
    one before it. Their cutoff is the cut itself.

    Args:
        data: A sequel graph.
        val_ratio: The share of all events that lie between the two cuts.
        test_ratio: The share of all events that lie after the second cut.
        at: A time or a date, in place of `test_ratio`. Events from then on lie
            after the second cut.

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
    index = GraphIndex.of(data)
    log = index.log
    ordinals = np.sort(log.ordinal)
    before_test = len(ordinals) - round(test_ratio * len(ordinals))
    if at is not None:
        moment = to_seconds(pd.Series([at], name='at'), 'arguments').to_numpy()
        before_test = int((ordinals < index.first_since(moment)).sum())
    before_val = before_test - round(val_ratio * len(ordinals))
    if before_val < 1 or before_test == len(ordinals):
        raise ValueError(
            f'The split leaves {max(before_val, 0)} of {len(ordinals)} events to '
            f'train on and {len(ordinals) - before_test} to test on'
        )

    val_cutoff, test_cutoff = ordinals[before_val - 1], ordinals[before_test - 1]
    in_train, in_test = log.ordinal <= val_cutoff, log.ordinal <= test_cutoff
    follows = log.user[1:] == log.user[:-1]
    return _make_split(
        data,
        in_train,
        in_test,
        val_slots=1
        + np.flatnonzero(follows & in_train[:-1] & (in_test ^ in_train)[1:]),
        test_slots=1 + np.flatnonzero(follows & in_test[:-1] & ~in_test[1:]),
        cutoffs=(val_cutoff, test_cutoff),
    )


def _make_split(
    data: HeteroData,
    in_train: np.ndarray,
    in_test: np.ndarray,
    val_slots: np.ndarray,
    test_slots: np.ndarray,
    cutoffs: tuple[int | None, int | None] = (None, None),
) -> Split:
    index = GraphIndex.of(data)
    log, schema = index.log, index.schema

    def edges(slots: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(log.edge[slots]).long()

    def targets(slots: np.ndarray, cutoff: int | None = None) -> Targets:
        events = data[schema.interacts]
        user, item = events.edge_index[:, edges(slots)].long().cpu()
        last = log.ordinal[slots - 1] if cutoff is None else np.full(len(slots), cutoff)
        return Targets(
            user, torch.from_numpy(last), item, events.time[edges(slots)].cpu()
        )

    private = torch.zeros(len(log.edge), dtype=torch.bool)
    private[edges(log.private)] = private[edges(val_slots)] = True
    marked = copy.copy(data)
    marked[schema.interacts].private = private
    # An index is kept with its graph's `ordinal` tensor, so this one needs its own.
    marked[schema.interacts].ordinal = data[schema.interacts].ordinal.view(-1)
    share_event_attrs(marked, schema)

    train_data = _keep_events(data, schema, edges(in_train))
    test_data = _keep_events(marked, schema, edges(in_test))
    train_slots = 1 + np.flatnonzero((log.user[1:] == log.user[:-1]) & in_train[1:])
    return Split(
        Stage(train_data, targets(train_slots)),
        Stage(train_data, targets(val_slots, cutoffs[0])),
        Stage(test_data, targets(test_slots, cutoffs[1])),
    )


def _keep_events(data: HeteroData, schema: Schema, edges: torch.Tensor) -> HeteroData:
    if len(edges) == data[schema.interacts].num_edges:
        return copy.copy(data)
    edges = edges.sort().values
    kept = data.edge_subgraph({schema.interacts: edges, schema.rev_interacts: edges})
    share_event_attrs(kept, schema)
    return kept
