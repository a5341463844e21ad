from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..candidates.trend import Trend, pool_trend
from ..data import Candidates, EventStore, Targets
from ..data.from_graph import Events, store_of
from ..evaluation.protocol import MAX_BLOCK_SCORES, blocks
from ..evaluation.ranking import best_items
from ..events.histories import Histories
from ..events.schema import NUM_TRENDS
from ..loader import NextItemLoader
from ..loader.next_item_loader import make_batch
from ..sampler import (
    CandidateSampler,
    EventSampler,
    NegativeSampler,
    SequelSampler,
    TimelineSampler,
)
from .direct.network import DirectNetwork
from .event_features import with_event_features
from .memory import check_candidates
from .network import Network
from .pace import idle_times, without_gaps
from .scores import HeadTerms, Scores, Trends, to_array
from .settings import Settings


class Scorer:
    """A network at work on one store, with the samplers that its settings describe."""

    #: How many other people must be behind what it proposes.
    min_support = 1
    #: For `novelty`: the limit last asked about, and the items' excess at that.
    last_excess: tuple[int, Tensor] | None = None
    #: For `served_score`: its counterpart for the `min_support` last asked about.
    last_supported: 'Scorer | None' = None

    def __init__(
        self, network: Network, data: Events, exclude_seen: bool | None = None
    ) -> None:
        self.network, settings = network, network.settings
        self.store = store = store_of(data)
        self.exclude_seen = (
            settings.exclude_seen if exclude_seen is None else exclude_seen
        )
        self._trend = next((x for x in network.sources if isinstance(x, Trend)), None)
        self._last_trends: Trends | None = None
        self._direct: DirectNetwork | None = None
        self.candidates: CandidateSampler | None = None
        if network.head is not None:
            self.candidates = CandidateSampler(
                store,
                settings.num_candidates,
                exclude_seen=self.exclude_seen,
                max_takers=settings.max_takers,
                num_negatives=settings.num_negatives,
                history_memory=settings.history_memory,
                sources=network.sources,
                **settings.source_switches(),
            )

    @cached_property
    def sampler(self) -> EventSampler:
        return _make_sampler(self.store, self.network.settings)

    def as_of(self, limit: int) -> 'Scorer':
        """The scorer for histories that may read `limit` events."""
        return self

    def loader(self, targets: Targets, **options: Any) -> NextItemLoader:
        """Shuffled training batches, of targets from `to_learn`."""
        settings = self.network.settings
        if self.candidates is not None:
            options['candidates'] = self.candidates
        elif settings.loss != 'softmax':
            options['negatives'] = NegativeSampler(
                self.store, settings.num_negatives, exclude_seen=self.exclude_seen
            )
        finish = options.pop('collate_fn', None)
        options['collate_fn'] = partial(_collate, self.store, targets, settings, finish)
        size = settings.batch_size or 1
        return NextItemLoader(self.store, self.sampler, targets, size, True, **options)

    def __call__(
        self, targets: Targets | Histories, for_reasons: bool = False
    ) -> Scores:
        """Scores all items, with one pass of the encoder and one of the head."""
        network, histories = self.network, Histories.of(self.store, targets)
        if network.training:  # Each of these two walks costs a tenth of one request.
            network.eval()
        if (direct := self._direct) is None or direct.is_stale:
            direct = DirectNetwork(network) if DirectNetwork.fits(network) else None
            self._direct = direct
        if direct is None:
            table = to_array(network.table)
            query, before = self._plain_queries(histories, for_reasons)
        else:
            table, (query, before) = direct.table, direct.queries(histories)
        trends, step = self._trends(histories)
        if self.candidates is None:
            head = HeadTerms.none(query, step)
        else:
            check_candidates(network.settings, len(histories))
            found = self.propose(self.candidates, histories)
            gate, logit = (direct.head if direct else self._plain_head)(query, found)
            item, kind, anchor = (
                x.numpy() for x in (found.item, found.kind, found.source)
            )
            head = HeadTerms(gate, step, item, kind, anchor, logit)
        return Scores(histories, self.exclude_seen, query, table, trends, head, before)

    def ranks(self, targets: Targets, k: int) -> Tensor:
        """The ranks of `rank_targets` where they are up to `k`, and else infinity."""
        histories, answer = Histories.of(self.store, targets), np.asarray(targets.item)
        rank = np.empty(len(targets), np.float32)
        everything = np.ones((1, self.store.num_items), bool)
        for rows in self._blocks(histories):
            # With one more than `k`, a tie for the last place shows.
            item, score = best_items(self(histories[rows]).tiles(), everything, k + 1)
            is_answer = item == answer[rows, None]
            own = np.where(is_answer, score, -np.inf).max(axis=1, keepdims=True)
            place = (score >= own).sum(axis=1)
            rank[rows] = np.where(is_answer.any(axis=1) & (place <= k), place, np.inf)
        return torch.from_numpy(rank)

    @torch.no_grad()
    def mean_base_logits(self, histories: Histories) -> Tensor:
        """`[num_items]` base logits of the mean query of histories of one cutoff."""
        network, table = self.network, self.network.table
        batch = self._batch(histories)
        if self.candidates is not None:
            batch.catalogue = self.candidates.catalogue(histories[:1])
        batch = batch.to(table.device)
        query = network.query(batch).mean(dim=0, keepdim=True)
        if network.head is None:
            return network.encoder.score(query)[0]
        return network.head.base_logits(query, table, batch.catalogue)[0]

    @cached_property
    def mean_embedding(self) -> np.ndarray:
        """That of the items, for a network that no longer changes."""
        return to_array(self.network.table.mean(dim=0))

    @property
    def gate_weight(self) -> np.ndarray:
        """How the weights of the trends depend on a query."""
        if self._direct is not None and self._direct.gate_weight is not None:
            return self._direct.gate_weight
        if (head := self.network.head) is None:
            return np.tile(0 * self.mean_embedding, (NUM_TRENDS, 1))
        return to_array(head.gate.weight)

    def propose(self, sampler: CandidateSampler, histories: Histories) -> Candidates:
        """The candidates that the head gets."""
        return sampler.propose(histories)

    @torch.no_grad()
    def _plain_queries(
        self, histories: Histories, for_reasons: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The queries, and for reasons also a timeline's without its last event."""
        network, device = self.network, self.network.table.device
        for_reasons &= network.settings.graph == 'timeline'
        batch = self._batch(
            _with_and_without_last(histories) if for_reasons else histories
        )
        query = to_array(
            network.query(batch if device.type == 'cpu' else batch.to(device))
        )
        return (query[1::2].copy(), query[::2].copy()) if for_reasons else (query, None)

    @torch.no_grad()
    def _plain_head(
        self, queries: np.ndarray, candidates: Candidates
    ) -> tuple[np.ndarray, np.ndarray]:
        head, table = self.network.head, self.network.table
        assert head is not None
        query = torch.from_numpy(queries).to(table)
        candidates = Candidates._make(x.to(table.device) for x in candidates)
        logit = head.candidate_logits(query, table, candidates)
        return to_array(head.gate(query)), to_array(logit)

    def _blocks(self, histories: Histories) -> Iterator[np.ndarray]:
        """The numbers of histories to score at once: few enough for their trends."""
        order = histories.cutoff.argsort(kind='stable')
        most_steps = max(MAX_BLOCK_SCORES // self.store.num_items, 1)
        part = self._steps(histories[order])[1] // most_steps
        for rows in np.split(order, np.flatnonzero(np.diff(part)) + 1):
            yield from blocks(rows, 1)

    def _steps(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The different limits of the trend's windows, and which each history has."""
        if self._trend is None:
            return np.zeros((1, NUM_TRENDS), np.int64), np.zeros_like(histories.limit)
        limits = self._trend.limits(self.store, histories)
        if len(limits) < 2:
            return limits, np.zeros(len(limits), np.int64)
        # All three limits rise with the cutoff, so their sum tells the steps apart.
        _, first, step = np.unique(limits.sum(axis=1), True, True)
        return limits[first], step

    def _trends(self, histories: Histories) -> tuple[Trends, np.ndarray]:
        """The trends of all items, and each history's step among them."""
        (limits, step), trends = self._steps(histories), self._last_trends
        # In service, one request after another ranks all items at the same step.
        if trends is None or trends.limits != limits.tolist():
            value = pool_trend(self.store, np.arange(self.store.num_items), limits)
            trends = Trends(limits.tolist(), value.numpy(), value.mean(dim=2).numpy())
            self._last_trends = trends if len(limits) == 1 else None
        return trends, step

    def _batch(self, histories: Histories) -> HeteroData:
        store, settings = self.store, self.network.settings
        if settings.graph == 'timeline' or histories.segment is store:
            batch = make_batch(store, self.sampler, histories)
        else:
            # Only the spare user's sub-graph starts from a segment. A known user with
            # recent events stands in its place, with their own embedding.
            spare = replace(histories, user=np.array([store.num_users]))
            batch = make_batch(store, self.sampler, spare)
            batch[store.schema.user].n_id[0] = int(histories.user[0])
        if settings.idle_share:
            batch.idle = idle_times(histories)
        if settings.gap_dropout and not histories.segment.has_real_times:
            batch = without_gaps(batch, torch.ones(len(histories), dtype=torch.bool))
        return with_event_features(batch, histories.segment, settings)


def _with_and_without_last(histories: Histories) -> Histories:
    """Each history without its last event, and then whole. The two share a timeline."""
    twice = histories[np.arange(len(histories)).repeat(2)]
    return replace(twice, end=twice.end - np.tile([1, 0], len(histories)))


def _collate(
    store: EventStore,
    targets: Targets,
    settings: Settings,
    finish: Callable[[HeteroData], HeteroData] | None,
    batch: HeteroData,
) -> HeteroData:
    if settings.idle_share:
        own = targets[batch[store.schema.user].input_id]
        batch.idle = idle_times(Histories.of(store, own))
    batch = with_event_features(batch, store, settings)
    return batch if finish is None else finish(batch)


def _make_sampler(data: Events, settings: Settings) -> EventSampler:
    if settings.graph == 'timeline':
        return TimelineSampler(
            data,
            settings.max_items_per_user,
            num_hops=settings.num_layers,
            run_length=settings.run_length,
            sequels=settings.sequels,
        )
    return SequelSampler(
        data,
        settings.order,
        settings.max_items_per_user,
        settings.max_users_per_item,
        settings.max_new_users,
        window=settings.window,
        num_hops=settings.num_layers,
    )
