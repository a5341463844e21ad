"""Removes held-out events from a graph, and the edges that would leak them."""

import copy
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType
from torch_geometric.utils import select

from ..events.schema import Schema
from ..events.store import EventStore
from ..events.targets import check_index, to_numpy
from .relations import edge_times, other_relations, row_times
from .structure import share_event_attrs


def cut_graph(
    data: HeteroData, store: EventStore, kept: np.ndarray, by_user: bool
) -> HeteroData:
    """The graph with the events of the slots `kept`, which precede the others.

    They precede them in the whole log or, with `by_user`, in each history, where kinds
    that are not predicted may also follow. An edge of another relation stays if it is
    earlier than the first event held out, and no later than the one before that. Its
    time is the latest of its own and those of the *rows* that it joins: timed nodes
    other than users and items, such as orders.
    """
    schema, index = store.schema, store.index
    out = copy.copy(data)
    if 'stream_start' in out:  # The mark of an earlier split.
        del out.stream_start
    others = other_relations(data, schema)
    if any('ordinal' in data[edge_type] for edge_type in others):
        out.event_type = schema.interacts  # `evaluate` has no other way to know.
    if kept.all():
        return out

    is_kept = np.zeros(len(store), bool)
    is_kept[store.edge_of(index.row[kept])] = True
    masks = dict.fromkeys(schema.edge_types[:2], is_kept)
    for edge_type in others:
        try:
            time = _known_from(data, edge_type, schema)
        except ValueError as error:  # The relation may be of no use to the caller.
            message = f'{edge_type} is not cut, so it may give targets away: {error}'
            warnings.warn(message, stacklevel=4)
            continue
        if time is not None and by_user:
            masks[edge_type] = _before_users_cuts(data, edge_type, time, store, kept)
        elif time is not None:
            last, first_out = store.columns['time'][kept.sum() - 1 :][:2]
            masks[edge_type] = (time <= last) & (time < first_out)
    if by_user:
        _cut_off_rows(data, schema, masks)
    _keep_edges(out, masks)
    share_event_attrs(out, schema)
    return out


def _known_from(
    data: HeteroData, edge_type: EdgeType, schema: Schema
) -> np.ndarray | None:
    """The latest of each edge's own time and those of its rows, if it has any."""
    time = edge_times(data, edge_type)
    for node_type, node in zip(edge_type[::2], data[edge_type].edge_index):
        if (of_rows := row_times(data, node_type, schema)) is not None:
            check_index(node, len(of_rows), f'The {node_type!r} nodes of {edge_type}')
            of_ends = of_rows[to_numpy(node)]
            time = of_ends if time is None else np.maximum(time, of_ends)
    return time


def _cut_off_rows(
    data: HeteroData, schema: Schema, masks: dict[EdgeType, np.ndarray]
) -> None:
    """Masks all edges of the rows that have lost every edge to a user.

    Rows that depend on those, as the lines of an order do, lose theirs in turn.
    """
    ends = [
        (t, t[2 * side], t[2 - 2 * side], to_numpy(data[t].edge_index[side]))
        for t in masks
        for side in (0, 1)
        if t[2 * side] in set(data.node_types) - set(schema.node_types)
        and 'time' in data[t[2 * side]]
    ]
    owners = [schema.user]
    for owner in owners:  # A breadth-first search: the list grows.
        joined = [end for end in ends if end[2] == owner and end[1] not in owners]
        for row_type in dict.fromkeys(end[1] for end in joined):
            owners.append(row_type)
            had, has = np.zeros((2, data[row_type].num_nodes), bool)
            for t, node_type, _, node in joined:
                if node_type == row_type:
                    had[node] = has[node[masks[t]]] = True
            for t, node_type, _, node in ends:
                if node_type == row_type:
                    masks[t] = masks[t] & (has | ~had)[node]


def _before_users_cuts(
    data: HeteroData,
    edge_type: EdgeType,
    time: np.ndarray,
    store: EventStore,
    kept: np.ndarray,
) -> np.ndarray:
    """A mask of the edges that precede the cut of each user whom they touch."""
    index, times = store.index, store.columns['time']
    held_out = np.flatnonzero(~kept)
    users, first_out = np.unique(index.user[held_out], return_index=True)
    cut_slot = np.zeros(store.num_users, np.int64)  # 0: nothing is held out.
    cut_slot[users] = held_out[first_out]
    mask = np.ones(len(time), bool)
    for node_type, node in zip(edge_type[::2], data[edge_type].edge_index):
        if node_type == store.schema.user:
            check_index(node, store.num_users, f'The users of {edge_type}')
            slot = cut_slot[to_numpy(node)]
            last, first = times[index.row[slot - 1]], times[index.row[slot]]
            mask &= (slot == 0) | ((time <= last) & (time < first))
    return mask


def _keep_edges(data: HeteroData, masks: dict[EdgeType, np.ndarray]) -> None:
    """Filters the relations. A tensor that two directions share stays one tensor."""
    done: dict[tuple[int, int], Any] = {}
    stores = {t: (data[t].to_dict(), data[t].edge_attrs()) for t in masks}
    for edge_type, (attrs, edge_level) in stores.items():
        mask = torch.from_numpy(masks[edge_type])
        for key in edge_level:
            value, pair = attrs[key], (id(attrs[key]), id(masks[edge_type]))
            if pair not in done and isinstance(value, np.ndarray):
                done[pair] = value[masks[edge_type]]
            elif pair not in done:
                dim = data.__cat_dim__(key, value, data[edge_type])
                on = value.device if isinstance(value, Tensor) else 'cpu'
                done[pair] = select(value, mask.to(on), dim)
            if key == 'edge_index':  # pyg-lib sorts only contiguous rows.
                done[pair] = done[pair].contiguous()
            data[edge_type][key] = done[pair]
