"""Lets a step work on the rows of the embedding tables that its batch touches."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...data import Schema
from ..weights import ITEM_TABLE, USER_TABLE


def with_own_rows(batch: HeteroData, schema: Schema) -> HeteroData:
    """Numbers a training batch's ids from 0, and lists them as `batch.rows[table]`.

    It runs in the loader, so that a GPU never has to tell the host how many there are.
    """
    users, items = (batch[node_type] for node_type in schema.node_types)
    places = [(items, 'n_id'), (users, 'y')]
    places += [(store, 'item_id') for store in (users, items) if 'item_id' in store]
    ids = [store[key] for store, key in places]
    pools = {x: batch[x] for x in ('negatives', 'candidates') if x in batch}
    rows, ids = _renumber([*ids, *(pool.item for pool in pools.values())])
    for (store, key), value in zip(places, ids):
        store[key] = value
    for (name, pool), value in zip(pools.items(), ids[len(places) :]):
        batch[name] = pool._replace(item=value)
    batch.rows = {ITEM_TABLE: rows}
    if 'item_id' not in users:  # On a timeline, users have no embedding.
        batch.rows[USER_TABLE], (users.n_id,) = _renumber([users.n_id])
    return batch


def _renumber(ids: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """The distinct ids, and each tensor as places among them. -1 stays."""
    flat = np.concatenate([[-1], *(x.reshape(-1).numpy() for x in ids)])
    distinct, place = np.unique(flat, return_inverse=True)
    places = torch.from_numpy(place[1:] - 1).split([x.numel() for x in ids])
    return torch.from_numpy(distinct[1:]), [p.view_as(x) for p, x in zip(places, ids)]
