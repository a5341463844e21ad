"""Takes held-out events out of a graph, and what other relations would tell of them."""

import copy
import warnings

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType
from torch_geometric.utils import select

from .catalogue import to_numpy
from .relations import edge_times, other_relations
from .store import EventStore
from .structure import share_event_attrs
from .validate import check_index


def cut_graph(
    data: HeteroData, store: EventStore, kept: np.ndarray, by_user: bool
) -> HeteroData:
    """The graph with the events of the slots `kept`, which precede the others.

    They do so in the whole log, or `by_user` in each history, where kinds that are not
    predicted may also follow. An edge of another relation stays if it is earlier than
    the first event held out, and no later than the one before that.
    """
    schema, index = store.schema, store.index
    out = copy.copy(data)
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
            time = edge_times(data, edge_type)
        except ValueError as error:  # The relation may be of no use to the caller.
            message = f'{edge_type} is not cut, so it may give targets away: {error}'
            warnings.warn(message, stacklevel=4)
            continue
        if time is not None and by_user:
            masks[edge_type] = _before_users_cuts(data, edge_type, time, store, kept)
        elif time is not None:
            last, first_out = store.columns['time'][kept.sum() - 1 :][:2]
            masks[edge_type] = (time <= last) & (time < first_out)
    _keep_edges(out, masks)
    share_event_attrs(out, schema)
    return out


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
    done: dict[tuple[int, int], object] = {}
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
            data[edge_type][key] = done[pair]
