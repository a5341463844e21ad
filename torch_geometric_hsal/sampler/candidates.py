import copy

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from .._jit import count_parts, run_parts
from ..data import Candidates, ItemPool, Targets
from ..data.index import Catalogue, GraphIndex
from ..data.schema import NUM_FEATURES, NUM_TRENDS
from ..data.targets import history_ranges, request_times
from .base import check_count
from .candidate_kernel import (
    BALLOT_STEP_BITS,
    Asked,
    Desk,
    Found,
    Groups,
    Rules,
    propose,
)
from .history import History
from .long_ago import LongAgo, remembered_from
from .negatives import NegativeDraw, block_seen
from .pool import Pool
from .trend import count_grid, count_pairs, to_step
from .votes import Ballots

#: A larger group proposes nothing: sharing it says too little.
MAX_GROUP_SIZE = 128


class CandidateSampler:
    """Finds what :class:`ContinuationHead` scores, from events up to each cutoff.

    The candidates are the volumes next to those last taken, items of the groups last
    taken from, the user's own items where repeats count, and what other users took
    near the user's last ten items (*votes*). It is fastest where a user's targets
    stand together, oldest first; their order changes no result. Of a history of over
    2,048 events, the last 1,024 or more give evidence, and all count as seen.

    Args:
        data: A sequel graph.
        num_candidates: How many a target gets at most.
        series: Whether to use the items' series.
        votes: Whether to use votes.
        groups: Whether to use the items' `group`, where they have one.
        trend: Whether to use how often items were taken lately.
        exclude_seen: Whether a user's items are no longer on offer.
        max_takers: How many of an item's latest takers vote.
        num_negatives: How many draws :meth:`negatives` makes.

    Example:
        >>> from torch_geometric_hsal import Targets, build_graph
        >>> data, _ = build_graph(
        ...     {'user': [0], 'item': [0]},
        ...     {'item': [0, 1], 'series': [0, 0], 'position': [1, 2]},
        ... )
        >>> targets = Targets(user=torch.tensor([0]), cutoff=torch.tensor([0]))
        >>> CandidateSampler(data, num_candidates=4).propose(targets).item
        tensor([[ 1, -1, -1, -1]])
    """

    def __init__(
        self,
        data: HeteroData,
        num_candidates: int = 64,
        *,
        series: bool = True,
        votes: bool = True,
        groups: bool = True,
        trend: bool = True,
        exclude_seen: bool = True,
        max_takers: int = 64,
        num_negatives: int = 512,
    ) -> None:
        self.index = index = GraphIndex.of(data)
        self.num_candidates = size = check_count('num_candidates', num_candidates, 1)
        self.num_negatives = check_count('num_negatives', num_negatives, least=1)
        self.rules = Rules(
            num_series=-(-size // 4),
            num_groups=size // 8,
            num_repeats=0 if exclude_seen else -(-3 * size // 8),
            max_takers=check_count('max_takers', max_takers, least=1) if votes else 0,
            trend=bool(trend),
            exclude_seen=bool(exclude_seen),
        )
        none = np.full(index.num_items, -1)
        switches = {'series': series, 'group': groups}
        self._unused = {column: none for column, on in switches.items() if not on}
        self._groups = _list_groups(self._items.group)
        self._count = np.diff(index.public.item_ptr)
        self._draw = NegativeDraw(self._count)
        self._has_releases = bool((self._items.release > -(2.0**63)).any())
        self._desks: Pool[tuple[History, Ballots, Desk]] = Pool()
        self._kept_trend: dict[int, Tensor] = {}
        self._long_ago = LongAgo(index)

    @property
    def _items(self) -> Catalogue:
        """Not kept, so that a spawned worker reads the index's shared arrays."""
        return self.index.catalogue._replace(**self._unused)

    def for_guests(self, index: GraphIndex) -> 'CandidateSampler':
        """The sampler of a graph that has this one's as its host, at no cost.

        :meta private:
        """
        guest = copy.copy(self)
        guest.index, guest._long_ago = index, LongAgo(index)
        return guest

    def propose(self, targets: Targets, untaken: bool = True) -> Candidates:
        """The candidates of each target, with their features.

        Args:
            targets: Their items are not looked at.
            untaken: Set it to `False` in training, to leave out items with no event in
                the graph. They may not have been on offer, and would teach a model that
                new volumes are passed over.
        """
        asked, shape = self._ask(targets), (len(targets), self.num_candidates)
        item, kind, source = torch.empty(3, *shape, dtype=torch.long)
        out = Candidates(
            item, torch.empty(*shape, NUM_FEATURES, dtype=torch.float32), kind, source
        )
        found = Found(*(x.numpy() for x in out))
        graph = (self.index.log, self.index.public, self._items, self._groups)
        count = count_parts(len(targets), grain=16)

        def task(part: int) -> None:
            first, stop = (len(targets) * k // count for k in (part, part + 1))
            with self._desks.borrow(1, self._new_desk) as (desk,):
                propose(*graph, self.rules, asked, first, stop, found, *desk)

        run_parts(task, count)
        out.features.log1p_()
        dropped = np.zeros(shape, bool) if untaken else self._count[found.item] == 0
        if self.rules.exclude_seen:
            self._long_ago.block(asked.cut, found.item, dropped)
        found.item[dropped] = -1
        return out

    def catalogue(self, targets: Targets) -> ItemPool:
        """All items, to rank them. Its size is `len(targets)` times their number."""
        item = torch.arange(self.index.num_items)
        return self._pool(self._ask(targets), item, torch.zeros(len(item)))

    def negatives(self, targets: Targets) -> ItemPool:
        """Items drawn for all targets at once, the popular ones more often."""
        if targets.item is None:
            raise ValueError('Negatives are drawn for targets that have their items')
        asked, answer = self._ask(targets), targets.item.long().contiguous()
        pool = self._pool(asked, *self._draw(self.num_negatives))
        pool.blocked.logical_or_(answer.view(-1, 1) == pool.item)
        trend = torch.zeros(len(targets), NUM_TRENDS, dtype=torch.float32)
        if self.rules.trend:
            count_pairs(self.index.public, answer.numpy(), asked.step, trend.numpy())
        return pool._replace(target_trend=trend.log1p_())

    def _ask(self, targets: Targets) -> Asked:
        first, end = history_ranges(self.index, targets)
        start = remembered_from(first, end)
        cutoff = targets.cutoff.long().contiguous().numpy()
        return Asked(
            start,
            end,
            np.where(start > first, start, -1),
            cutoff,
            to_step(cutoff),
            to_step(cutoff, BALLOT_STEP_BITS),
            request_times(self.index, targets),
        )

    def _pool(self, asked: Asked, item: Tensor, log_q: Tensor) -> ItemPool:
        blocked = np.zeros((len(asked.step), len(item)), dtype=bool)
        if self._has_releases:
            blocked = self._items.release[item.numpy()] > asked.time[:, None]
        if self.rules.exclude_seen:
            block_seen(self.index.log, asked.start, asked.end, item.numpy(), blocked)
            self._long_ago.block(asked.cut, item.numpy(), blocked)

        steps, step = np.unique(asked.step * self.rules.trend, return_inverse=True)
        trend = self._trend(item, steps)
        return ItemPool(
            item, log_q, torch.from_numpy(blocked), trend, torch.from_numpy(step)
        )

    def _trend(self, item: Tensor, steps: np.ndarray) -> Tensor:
        # In service, one request after another ranks all items at the same step.
        is_kept = len(steps) == 1 and len(item) == self.index.num_items
        if is_kept and (kept := self._kept_trend.get(steps[0])) is not None:
            return kept.clone()
        trend = torch.zeros(len(steps), NUM_TRENDS, len(item), dtype=torch.float32)
        if self.rules.trend:
            args = (self.index.public, item.numpy(), steps, trend.numpy())
            count = count_parts(trend.numel(), grain=2**14)
            run_parts(lambda part: count_grid(*args, part, count), count)
        trend.log1p_()
        if is_kept:
            self._kept_trend.clear()
            self._kept_trend[steps[0]] = trend.clone()
        return trend

    def _new_desk(self) -> tuple[History, Ballots, Desk]:
        size = self.index.num_items
        return History.empty(self._items), Ballots.empty(size), Desk.empty(size)


def _list_groups(group: np.ndarray) -> Groups:
    size = np.bincount(group + 1, minlength=1)
    item = np.flatnonzero((group >= 0) & (size[group + 1] <= MAX_GROUP_SIZE))
    item = item[np.argsort(group[item], kind='stable')]
    return Groups(np.searchsorted(group[item], np.arange(len(size))), item)
