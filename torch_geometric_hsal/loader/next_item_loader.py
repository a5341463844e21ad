from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torch_geometric.data import HeteroData

from ..candidates.trend import PoolTrends, Trend, pair_trend
from ..data import Targets
from ..data.from_graph import Events, is_same_graph
from ..events.histories import Histories, LookedUpTargets
from ..events.index import expand_ranges
from ..sampler import CandidateSampler, EventSampler, NegativeSampler, SequelSampler
from .run_batches import RunBatches

#: The most steps in time, times items, for which a batch has the trends of all items.
MAX_CATALOGUE_TRENDS = 2**24


class NextItemLoader(DataLoader):
    """A loader of mini-batches for next-item prediction, with either sampler.

    In a batch, `batch['user'].target_mask` marks the nodes that predict, which come
    first. `y` holds their items, where known, and `input_id` their places in `targets`.
    The rest is as from PyG's `NodeLoader`.

    Args:
        data: A sequel graph.
        sampler: A :class:`SequelSampler` or :class:`TimelineSampler` of that graph.
        targets: What to predict.
        batch_size: The number of targets in a batch. (default: :obj:`256`)
        shuffle: Whether each epoch has a new order. The consecutive targets that
            share a timeline stay together. (default: :obj:`False`)
        candidates: If given, a batch has what :meth:`ContinuationHead.loss` needs, as
            `batch.candidates` and `batch.negatives`. (default: :obj:`None`)
        negatives: In place of `candidates`, for a model without the head: a batch then
            has `batch.negatives` alone. (default: :obj:`None`)
        trends: Whether the batches of a :class:`SequelSampler` say how often items were
            taken by each cutoff, which :class:`SubgraphHead` reads. The item nodes have
            that as `trend`, and so have any `negatives`. Without negatives so has the
            whole catalogue, unless its size times the batch's distinct cutoffs is over
            2**24. Other models save time without it. (default: :obj:`True`)
        multi_label: Whether targets with the same user and cutoff, as from
            :func:`.horizon_targets`, are one seed, which `batch_size` then counts. `y`
            has all their items, and `y_batch` the seed of each. `candidates` and
            `negatives` have a row for each item, and `input_id` is a seed's first
            target. (default: :obj:`False`)
        rank: This process's rank in a distributed training. (default: :obj:`0`)
        world_size: The number of processes. Each gets its own users, and all get the
            same number of batches, so `batch_size` counts the targets of all together.
            (default: :obj:`1`)
        annotate: Called with each batch and its targets, and returns the batch with
            whatever else a model needs. (default: :obj:`None`)
        **kwargs: Further arguments of `torch.utils.data.DataLoader`. A `collate_fn`
            is given each finished batch. Without workers, a `generator` draws the
            negatives as well as the order.

    Example:
        >>> from torch_geometric_hsal import SequelSampler, build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 5, 'item': range(5)})
        >>> data, targets = leave_one_out(data).train
        >>> next(iter(NextItemLoader(data, SequelSampler(data), targets)))['user'].y
        tensor([1, 2])
    """

    def __init__(
        self,
        data: Events,
        sampler: EventSampler,
        targets: Targets,
        batch_size: int = 256,
        shuffle: bool = False,
        *,
        candidates: CandidateSampler | None = None,
        negatives: NegativeSampler | None = None,
        trends: bool = True,
        multi_label: bool = False,
        rank: int = 0,
        world_size: int = 1,
        annotate: Callable[[HeteroData, Targets], HeteroData] | None = None,
        **kwargs: Any,
    ) -> None:
        if candidates is not None and negatives is not None:
            raise ValueError("Give either 'candidates' or 'negatives', not both")
        sampler.check_graph(data)
        store, other = sampler.store, candidates or negatives
        if other is not None and not is_same_graph(store, other.store):
            raise ValueError(f'The {type(other).__name__} is of another graph')
        targets.check(store)
        labels = _Labels.of(targets) if multi_label else None
        seeds = targets if labels is None else targets[labels.first]
        runs = RunBatches(
            seeds,
            batch_size,
            shuffle,
            sampler.run_length,
            kwargs.get('generator'),
            rank,
            world_size,
        )
        #: This process's share of the targets, to weigh its loss with.
        self.share = runs.num_own / max(len(seeds), 1)
        kwargs.setdefault('collate_fn', _unchanged)
        # Workers' copies of a generator would all draw the same.
        generator = None if kwargs.get('num_workers') else kwargs.get('generator')
        trends &= isinstance(sampler, SequelSampler) and isinstance(data, HeteroData)
        super().__init__(
            _Batches(
                data,
                sampler,
                targets,
                labels,
                candidates,
                negatives,
                generator,
                annotate,
                trends,
            ),
            batch_size=None,
            sampler=runs,
            **kwargs,
        )


def make_batch(
    data: Events, sampler: EventSampler, targets: Targets | Histories
) -> HeteroData:
    """The batch of all of `targets`."""
    is_graph = isinstance(data, HeteroData)
    draw = sampler.sample_all_relations if is_graph else sampler.sample_histories
    sample = draw(Histories.of(sampler.store, targets))
    batch = sample.to_data(data)
    for key in ('batch', 'num_sampled_nodes', 'num_sampled_edges'):
        batch.set_value_dict(key, getattr(sample, key) or {})
    users = batch[sampler.store.schema.user]
    users.batch_size = len(targets)
    users.target_mask = torch.arange(users.num_nodes) < len(targets)
    if isinstance(targets, Targets) and targets.item is not None:
        users.y = targets.item.long()
    return batch


class _Labels(NamedTuple):
    """The targets' places by seed, with CSR offsets, and each seed's first."""

    order: np.ndarray
    ptr: np.ndarray
    first: Tensor

    @classmethod
    def of(cls, targets: Targets) -> '_Labels':
        if targets.item is None:
            raise ValueError("'multi_label' needs targets that have their items")
        keys = np.stack([targets.cutoff.numpy(), targets.user.numpy()])
        order = np.lexsort(keys)
        start = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
        return cls(order, np.append(start, len(order)), torch.from_numpy(order[start]))

    def of_seeds(self, seed: np.ndarray) -> tuple[Tensor, Tensor]:
        """The places of some seeds' targets, and which of those seeds each is of."""
        count = self.ptr[seed + 1] - self.ptr[seed]
        place = self.order[expand_ranges(self.ptr[seed], count)]
        return torch.from_numpy(place), torch.repeat_interleave(torch.tensor(count))


@dataclass
class _Batches(Dataset):
    data: Events
    sampler: EventSampler
    targets: Targets
    labels: _Labels | None
    candidates: CandidateSampler | None
    negatives: NegativeSampler | None
    generator: torch.Generator | None
    annotate: Callable[[HeteroData, Targets], HeteroData] | None
    trends: bool

    def __getitem__(self, seed: Tensor) -> HeteroData:
        store = self.sampler.store
        input_id = seed if self.labels is None else self.labels.first[seed]
        seeds = targets = LookedUpTargets.of(store, self.targets[input_id])
        batch = make_batch(self.data, self.sampler, seeds)
        users = batch[store.schema.user]
        users.input_id = input_id
        if self.labels is not None:
            place, users.y_batch = self.labels.of_seeds(seed.numpy())
            targets = LookedUpTargets.of(store, self.targets[place])
            users.y = torch.as_tensor(targets.item).long()
        if self.candidates is not None:
            batch.candidates = self.candidates.propose(targets, untaken=False)
            batch.negatives = self.candidates.negatives(targets, self.generator)
        elif self.negatives is not None:
            batch.negatives = self.negatives.sample(targets, self.generator)
        if isinstance(self.data, HeteroData):
            self._add_context(batch, Histories.of(store, seeds))
        return batch if self.annotate is None else self.annotate(batch, seeds)

    def _add_context(self, batch: HeteroData, histories: Histories) -> None:
        """Adds the seeds' times and the items' trends, which `SubgraphHead` reads."""
        store = self.sampler.store
        users, items = (batch[t] for t in store.schema.node_types)
        batch.num_items = store.num_items
        users.seed_time = torch.from_numpy(histories.time)
        if not self.trends:
            return
        limits = Trend().limits(store, histories)[items.batch.numpy()]
        items.trend = pair_trend(store, items.n_id.numpy(), limits)
        pools = PoolTrends(store, Trend())
        if self.negatives is not None:
            if self.labels is not None:
                histories = histories[users.y_batch.numpy()]
            batch.negatives = pools.add_to(batch.negatives, histories, users.y)
        elif self.candidates is None:
            num_steps = len(pools.steps(histories)[0])
            if num_steps == 1 or num_steps * store.num_items <= MAX_CATALOGUE_TRENDS:
                batch.catalogue_trend, users.trend_step = pools.of_all_items(histories)


def _unchanged(batch: HeteroData) -> HeteroData:
    return batch
