"""Feeds batches to a training: worker processes, and local ids."""

import os
import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...data import Schema
from ..weights import ITEM_TABLE, USER_TABLE

#: The most loader processes that feed one GPU.
MAX_WORKERS = 16


def loader_args(
    device: torch.device, num_devices: int, num_workers: int | None
) -> dict[str, Any]:
    """The loader's arguments. By default, only a GPU is fed by other processes."""
    # A spawned worker would run the caller's script again.
    can_fork = sys.platform == 'linux'
    if num_workers is None and device.type != 'cpu' and can_fork:
        cores = len(os.sched_getaffinity(0)) // num_devices
        num_workers = max(1, min(MAX_WORKERS, cores - 1))
    args: dict[str, Any] = {'pin_memory': device.type == 'cuda'}
    if num_workers:
        args |= {'num_workers': num_workers, 'persistent_workers': True}
        args['multiprocessing_context'] = 'fork' if can_fork else None
    return args


def with_local_ids(batch: HeteroData, schema: Schema) -> HeteroData:
    """Renumbers a batch's ids from 0, for row-wise updates of the embedding tables.

    `batch.rows[table]` then lists the global ids. This runs in the loader, as `unique`
    on a GPU would make the host wait.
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
    """The distinct ids, and each tensor as indices into them. Padding stays -1."""
    flat = np.concatenate([[-1], *(x.reshape(-1).numpy() for x in ids)])
    distinct, place = np.unique(flat, return_inverse=True)
    places = torch.from_numpy(place[1:] - 1).split([x.numel() for x in ids])
    return torch.from_numpy(distinct[1:]), [p.view_as(x) for p, x in zip(places, ids)]
