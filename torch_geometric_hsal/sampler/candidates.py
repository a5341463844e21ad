from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import torch

from .._threads import Workspaces, count_parts, run_parts
from ..candidates import CandidateBatch, CandidateSource
from ..candidates.built_in import choose_sources, default_switches, layout_of
from ..candidates.candidate_rows import Rows, make_scratch
from ..candidates.trend import PoolTrends, Trend
from ..data import Candidates, ItemPool, Targets
from ..data.from_graph import Events, store_of, with_vectors
from ..events.eligibility import block_seen_before, blocked_items
from ..events.histories import Histories
from .arguments import check_count
from .negatives import NegativeSampler


class CandidateSampler:
    """Finds the candidates that :class:`ContinuationHead` scores, with their features.

    The candidates are the volumes next to those last taken, items of the groups last
    taken from, the user's own items where repeats are eligible, and what other users
    took near the user's last ten items (*co-occurrence*). A target sees only events up
    to its cutoff. The order of the targets changes no result, but sampling is fastest
    where a user's targets stand together, oldest first.

    Args:
        data: A sequel graph.
        num_candidates: The most candidates for a target. (default: :obj:`64`)
        series: Whether to use the items' series. (default: :obj:`True`)
        votes: Whether to use co-occurrence. (default: :obj:`True`)
        groups: Whether to use the items' `group`, if any. (default: :obj:`True`)
        trend: Whether to use how often items were taken lately. (default: :obj:`True`)
        exclude_seen: Whether the items that a user has taken are no longer eligible.
            (default: :obj:`True`)
        max_takers: How many of an item's latest users count for co-occurrence.
            (default: :obj:`64`)
        num_negatives: How many draws :meth:`negatives` makes. (default: :obj:`512`)
        words: Whether to use the similarity of the items' words. `None` uses it if the
            graph has words, from `content=True`. (default: :obj:`None`)
        vectors: Whether to use the similarity of the items' `features`, or the name of
            another attribute of the items to use, such as `'x'`. `None` uses it if the
            graph has `features`, from `content=True`. (default: :obj:`None`)
        new_items: Whether a user's most frequent groups propose their cold-start items,
            which nobody has taken yet, and :meth:`negatives` leaves those out. `None`
            does so if the graph has words or vectors. (default: :obj:`None`)
        ratings: Whether to use the user's past ratings. `None` uses them if the graph
            has them, from `feedback=True`. (default: :obj:`None`)
        kinds: Whether to use the kinds of the user's past events. `None` uses them if
            the graph has them, from `feedback=True`. (default: :obj:`None`)
        history_memory: Of a long history, only the last events give candidates and
            features: at least this many, and fewer than twice as many. Older events
            still make their items seen. (default: :obj:`1024`)
        sources: Further instances of :class:`.CandidateSource`. (default: :obj:`()`)

    Attributes:
        feature_names: The columns of :attr:`.Candidates.features`. Their number is
            the head's `num_features`.
        kinds: What each number in :attr:`.Candidates.kind` stands for.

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
        data: Events,
        num_candidates: int = 64,
        *,
        series: bool = True,
        votes: bool = True,
        groups: bool = True,
        trend: bool = True,
        exclude_seen: bool = True,
        max_takers: int = 64,
        num_negatives: int = 512,
        words: bool | None = None,
        vectors: bool | str | None = None,
        new_items: bool | None = None,
        ratings: bool | None = None,
        kinds: bool | None = None,
        history_memory: int = 1024,
        sources: Iterable[CandidateSource] = (),
    ) -> None:
        store = (
            with_vectors(data, vectors) if isinstance(vectors, str) else store_of(data)
        )
        self.store = store
        self.num_candidates = check_count('num_candidates', num_candidates, least=1)
        self.history_memory = check_count('history_memory', history_memory, least=1)
        self.exclude_seen = bool(exclude_seen)
        switches = {'series': series, 'votes': votes, 'groups': groups, 'trend': trend}
        given = {'words': words, 'vectors': vectors, 'new_items': new_items}
        given |= {'ratings': ratings, 'kinds': kinds}
        switches |= default_switches(store) | {
            k: bool(x) for k, x in given.items() if x is not None
        }
        max_users = check_count('max_takers', max_takers, least=1) if votes else 0
        self.sources = choose_sources(switches, max_users, sources)
        self._layout = layout_of(self.sources)
        self.feature_names, self.kinds = map(tuple, self._layout)
        self._prepared = [source.prepare(store) for source in self.sources]
        source = next((x for x in self.sources if isinstance(x, Trend)), None)
        #: :meta private:
        self.trends = PoolTrends(store, source)
        self._negatives = NegativeSampler(
            store,
            num_negatives,
            exclude_seen=exclude_seen,
            untaken=not switches['new_items'],
        )
        self._workspaces: Workspaces[dict[Hashable, Any]] = Workspaces()

    @property
    def num_negatives(self) -> int:
        """:meta private:"""
        return self._negatives.num_negatives

    @num_negatives.setter
    def num_negatives(self, value: int) -> None:
        self._negatives.num_negatives = value

    def propose(self, targets: Targets | Histories, untaken: bool = True) -> Candidates:
        """Returns the candidates of each target, with their features.

        Args:
            targets: The users and cutoffs. Their items are not read.
            untaken: Set it to `False` in training, to leave out items with no event in
                the graph. They may not have been available, and would teach a model
                that new volumes are passed over. (default: :obj:`True`)
        """
        histories = Histories.of(self.store, targets)
        size, shape = len(histories), (len(histories), self.num_candidates)
        item, kind, anchor = (np.empty(shape, np.int64) for _ in range(3))
        # Unlike torch, NumPy asks for huge pages, which spares many page faults.
        features = np.empty((*shape, len(self.feature_names)), np.float32)
        arrays: list[np.ndarray] = [item, features, kind, anchor]
        count = count_parts(size, grain=16)

        def task(part: int) -> None:
            own = slice(size * part // count, size * (part + 1) // count)
            with self._workspaces.borrow(1, dict) as (workspace,):
                self._fill(histories[own], [x[own] for x in arrays], workspace)

        run_parts(task, count)
        torch.from_numpy(features).log1p_()
        dropped = np.zeros(shape, bool)
        if not untaken:
            dropped = self.store.first_row[item] >= len(self.store)
        if self.exclude_seen:
            start = histories.recent_start(self.history_memory)
            block_seen_before(histories, start, item, dropped)
        item[dropped] = -1
        return Candidates._make(map(torch.from_numpy, arrays))

    def catalogue(self, targets: Targets | Histories) -> ItemPool:
        """Returns all items as a pool, with a `[len(targets), num_items]` mask.

        Args:
            targets: The users and cutoffs for which the items are to be ranked.
        """
        histories = Histories.of(self.store, targets)
        item = torch.arange(self.store.num_items)
        blocked = torch.from_numpy(blocked_items(histories, self.exclude_seen))
        trend, step = self.trends.of_all_items(histories)
        return ItemPool(item, torch.zeros(len(item)), blocked, trend.clone(), step)

    def negatives(
        self, targets: Targets, generator: torch.Generator | None = None
    ) -> ItemPool:
        """Draws negatives as :class:`.NegativeSampler` does, and adds their trends.

        Args:
            targets: The batch's targets, with their items.
            generator: The source of randomness. `None` is torch's global one.
                (default: :obj:`None`)
        """
        pool = self._negatives.sample(targets, generator)
        return self.trends.add_to(pool, Histories.of(self.store, targets), targets.item)

    def _fill(
        self,
        histories: Histories,
        out: list[np.ndarray],
        workspace: dict[Hashable, Any],
    ) -> None:
        """Has the sources fill in `out`, which holds the fields of `Candidates`."""
        for array, blank in zip(out, (-1, 0, 0, -1)):
            array.fill(blank)
        if not workspace:
            workspace[Rows] = make_scratch(self.store.num_items)
        item, features, kind, anchor = out
        rows = Rows(
            *(histories.segment.index.item, histories.segment.taken),
            histories.recent_start(self.history_memory),
            *(histories.end, histories.asked_at, self.store.catalogue.release),
            self.exclude_seen,
            np.zeros(len(histories), np.int64),
            *(item, features, kind, anchor),
            *workspace[Rows],
        )
        batch = CandidateBatch(self.store, histories, rows, self._layout, workspace)
        for source, prepared in zip(self.sources, self._prepared):
            source.propose(batch, prepared)
        for source, prepared in zip(self.sources, self._prepared):
            source.describe(batch, prepared)
