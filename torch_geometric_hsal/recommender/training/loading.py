"""Feeds batches to a training: worker processes, a prefetching thread, local ids."""

import os
import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.data import HeteroData

from ..._threads import helper
from ...data import Schema
from ..weights import ITEM_TABLE, USER_TABLE

#: The most loader processes that feed one GPU.
MAX_WORKERS = 16
#: The batches that are prefetched, so that a slow one does not hold up the network.
_AHEAD = 3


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


class Prefetcher:
    """Loads the next batches in a thread, and splits torch's threads with the network.

    A step's operators are too small to gain much from a second thread. But proposing
    candidates is up to half of its work, in kernels that release the GIL. When the
    loader is ahead, its thread helps with the network's kernels.

    Args:
        loader: It needs a `generator` of its own, as two threads would draw from the
            global one in no fixed order.
    """

    def __init__(self, loader: DataLoader) -> None:
        self.loader = loader
        self._epoch: Generator[HeteroData, None, None] | None = None

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[HeteroData]:
        self.close()
        self._epoch = self._batches()
        return self._epoch

    def close(self) -> None:
        """Ends an unfinished epoch, and gives the network all threads again."""
        if self._epoch is not None:
            self._epoch.close()

    def _batches(self) -> Generator[HeteroData, None, None]:
        assert self.loader.generator is not None
        self.loader.generator.manual_seed(int(torch.randint(2**62, ())))
        batches, threads = iter(self.loader), torch.get_num_threads()
        if threads == 1:
            yield from batches
            return
        coming: deque[Future[HeteroData]] = deque()
        thread = ThreadPoolExecutor(1, 'loader', _use_threads, (threads // 2,))
        try:
            torch.set_num_threads(threads - threads // 2)
            helper.set(thread)
            for _ in range(len(self)):
                coming.append(thread.submit(next, batches))
                if len(coming) > _AHEAD:
                    yield coming.popleft().result()
            while len(coming) > 1:
                yield coming.popleft().result()
            last = coming.pop().result()
        finally:
            helper.set(None)
            thread.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
        yield last  # The validation after it has all threads.


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # torch resets the count when a thread first asks for it.
    torch.set_num_threads(count)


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
