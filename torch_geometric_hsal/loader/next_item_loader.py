from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torch_geometric.data import HeteroData

from ..data import Targets
from ..data.index import GraphIndex
from ..sampler import CandidateSampler, EventSampler
from .run_batches import RunBatches, share_of


class NextItemLoader(DataLoader):
    """Batches of targets, of one kind for either sampler.

    In a batch, `batch['user'].target_mask` marks the nodes that predict, which come
    first. `y` holds their items, where known, and `input_id` their places in `targets`.
    The rest is as from PyG's `NodeLoader`.

    Args:
        data: A sequel graph.
        sampler: A :class:`SequelSampler` or :class:`TimelineSampler` of that graph.
        targets: What to predict.
        batch_size: The number of targets in a batch.
        shuffle: Whether each epoch has a new order. The consecutive targets that
            share a timeline stay together.
        candidates: If given, a batch has what :meth:`ContinuationHead.loss` needs, as
            `batch.candidates` and `batch.negatives`.
        rank: Which of several processes this one is.
        world_size: Their number. Each gets its own users, and all get the same number
            of batches, so `batch_size` counts the targets of all together.
        **kwargs: Further arguments of `torch.utils.data.DataLoader`. A `collate_fn`
            is given each finished batch.

    Example:
        >>> from torch_geometric_hsal import SequelSampler, build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5)})
        >>> data, targets = leave_one_out(data).train
        >>> next(iter(NextItemLoader(data, SequelSampler(data), targets)))['user'].y
        tensor([1, 2])
    """

    def __init__(
        self,
        data: HeteroData,
        sampler: EventSampler,
        targets: Targets,
        batch_size: int = 256,
        shuffle: bool = False,
        *,
        candidates: CandidateSampler | None = None,
        rank: int = 0,
        world_size: int = 1,
        **kwargs: Any,
    ) -> None:
        index = GraphIndex.of(data)
        for other in (sampler, candidates or sampler):
            if not _is_same_graph(index, other.index):
                raise ValueError(f'The {type(other).__name__} is of another graph')
        targets.check(index)
        own = share_of(targets, rank, world_size)
        #: This process's share of the targets, to weigh its loss with.
        self.share = len(own) / max(len(targets), 1)
        runs = RunBatches(
            targets,
            own,
            batch_size,
            shuffle,
            sampler.run_length,
            kwargs.get('generator'),
        )
        kwargs.setdefault('collate_fn', _unchanged)
        super().__init__(
            _Batches(data, sampler, targets, candidates),
            batch_size=None,
            sampler=runs,
            **kwargs,
        )


def make_batch(data: HeteroData, sampler: EventSampler, targets: Targets) -> HeteroData:
    """The batch of all of `targets`."""
    sample = sampler.sample(targets.user, targets.cutoff)
    batch = sample.to_data(data)
    for key in ('batch', 'num_sampled_nodes', 'num_sampled_edges'):
        batch.set_value_dict(key, getattr(sample, key))
    users = batch[sampler.index.schema.user]
    users.batch_size = len(targets)
    users.target_mask = torch.arange(users.num_nodes) < len(targets)
    if targets.item is not None:
        users.y = targets.item.long()
    return batch


@dataclass
class _Batches(Dataset):
    data: HeteroData
    sampler: EventSampler
    targets: Targets
    candidates: CandidateSampler | None

    def __getitem__(self, input_id: Tensor) -> HeteroData:
        targets = self.targets[input_id]
        batch = make_batch(self.data, self.sampler, targets)
        batch[self.sampler.index.schema.user].input_id = input_id
        if self.candidates is not None:
            batch.candidates = self.candidates.propose(targets, untaken=False)
            batch.negatives = self.candidates.negatives(targets)
        return batch


def _is_same_graph(one: GraphIndex, other: GraphIndex) -> bool:
    arrays = ((*index.log, *index.catalogue) for index in (one, other))
    return one is other or all(map(np.array_equal, *arrays))


def _unchanged(batch: HeteroData) -> HeteroData:
    return batch
