from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..candidates.trend import PoolTrends
from ..data import Candidates, EventStore, Targets
from ..data.from_graph import Events, store_of
from ..evaluation.protocol import MAX_BLOCK_SCORES, blocks
from ..evaluation.ranking import best_items
from ..events.histories import Histories
from ..loader import NextItemLoader
from ..loader.next_item_loader import make_batch
from ..sampler import (
    CandidateSampler,
    EventSampler,
    NegativeSampler,
    SequelSampler,
    TimelineSampler,
)
from .look_ahead import Ahead
from .memory import check_candidates
from .network import Network, with_event_features
from .pace import idle_times, without_gaps
from .scores import Scores, to_array
from .settings import Settings


class Scorer:
    """Runs a network on one store, with the samplers that its settings describe."""

    #: How many other users must be behind each item that it proposes.
    min_support = 1
    #: Caches the discounts of `novelty`, with the limit that they are for.
    last_excess: tuple[int, Tensor] | None = None

    def __init__(
        self, network: Network, data: Events, exclude_seen: bool | None = None
    ) -> None:
        self.network, settings = network, network.settings
        self.store = store = store_of(data)
        self.exclude_seen = (
            settings.exclude_seen if exclude_seen is None else exclude_seen
        )
        self._trends = PoolTrends(store, None)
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
            self._trends = self.candidates.trends

    @cached_property
    def sampler(self) -> EventSampler:
        return _make_sampler(self.store, self.network.settings)

    def as_of(self, limit: int) -> 'Scorer':
        """The scorer for histories that may read `limit` events."""
        return self

    def loader(
        self, targets: Targets, batch_size: int | None = None, **options: Any
    ) -> NextItemLoader:
        """Shuffled training batches, of targets from `to_learn`."""
        settings = self.network.settings
        if self.candidates is not None:
            options['candidates'] = self.candidates
        elif settings.loss != 'softmax':
            options['negatives'] = NegativeSampler(
                self.store, settings.num_negatives, exclude_seen=self.exclude_seen
            )
        options['annotate'] = partial(_annotate, self.store, settings)
        if self.network.looks_ahead:
            options['annotate'] = partial(
                _with_ahead, self.store, self._trends, settings
            )
        size = batch_size or settings.batch_size or 1
        return NextItemLoader(self.store, self.sampler, targets, size, True, **options)

    @torch.no_grad()
    def __call__(
        self, targets: Targets | Histories, for_reasons: bool = False
    ) -> Scores:
        """Scores all items, with one pass of the encoder and one of the head."""
        network, histories = self.network, Histories.of(self.store, targets)
        if network.training:  # `eval` visits every module, which a request would feel.
            network.eval()
        table = network.table
        query, before = self._queries(histories, for_reasons)
        if self.candidates is None or network.head is None:
            logits = query[:, :0]
            none = logits.long()
            candidates = Candidates(none, logits.unsqueeze(2), none, none)
        else:
            check_candidates(network.settings, len(histories))
            found = self.propose(self.candidates, histories)
            candidates = Candidates._make(x.to(table.device) for x in found)
            logits = network.head.candidate_logits(query, table, candidates).to(table)
        trend, step = (x.to(table.device) for x in self._trends.of_all_items(histories))
        inputs = (query, trend, step, candidates, logits, before)
        return Scores(network, histories, self.exclude_seen, *inputs)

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
        """The mean item embedding, of a network that no longer changes."""
        return to_array(self.network.table.mean(dim=0))

    def propose(self, sampler: CandidateSampler, histories: Histories) -> Candidates:
        """The candidates that the head gets."""
        return sampler.propose(histories)

    def _queries(
        self, histories: Histories, for_reasons: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The queries, and for reasons also a timeline's without its last event."""
        network, table = self.network, self.network.table
        for_reasons &= network.settings.graph == 'timeline'
        batch = self._batch(
            _with_and_without_last(histories) if for_reasons else histories
        )
        query = network.query(batch if table.is_cpu else batch.to(table.device))
        query = query.to(table.dtype)  # Mixed precision gives another.
        if not for_reasons:
            return query, None
        return query[1::2].contiguous(), query[::2].contiguous()

    def _blocks(self, histories: Histories) -> Iterator[np.ndarray]:
        """Cuts the histories into blocks with few steps, to bound their trends."""
        order = histories.cutoff.argsort(kind='stable')
        most_steps = max(MAX_BLOCK_SCORES // self.store.num_items, 1)
        part = self._trends.steps(histories[order])[1] // most_steps
        for rows in np.split(order, np.flatnonzero(np.diff(part)) + 1):
            yield from blocks(rows, 1)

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
        if settings.gap_dropout and not histories.segment.has_real_times:
            batch = without_gaps(batch, torch.ones(len(histories), dtype=torch.bool))
        return _annotate(store, settings, batch, histories)


def _with_and_without_last(histories: Histories) -> Histories:
    """Each history without its last event, and then whole. The two share a timeline."""
    twice = histories[np.arange(len(histories)).repeat(2)]
    return replace(twice, end=twice.end - np.tile([1, 0], len(histories)))


def _annotate(
    store: EventStore,
    settings: Settings,
    batch: HeteroData,
    targets: Targets | Histories,
) -> HeteroData:
    """Adds the idle times and the events' features, where the network reads them."""
    histories = Histories.of(store, targets)
    if settings.idle_share:
        batch.idle = idle_times(histories, settings.time_unit or 1)
    return with_event_features(batch, histories.segment, settings)


def _with_ahead(
    store: EventStore,
    trends: PoolTrends,
    settings: Settings,
    batch: HeteroData,
    targets: Targets,
) -> HeteroData:
    """Also adds `Ahead`, and drops the places for candidates that no target fills."""
    batch.ahead = Ahead.of(store, trends, targets)
    is_filled = (batch.candidates.item >= 0).any(dim=0)
    is_filled[0] = True
    batch.candidates = Candidates._make(x[:, is_filled] for x in batch.candidates)
    return _annotate(store, settings, batch, targets)


def _make_sampler(data: Events, settings: Settings) -> EventSampler:
    if settings.graph == 'timeline':
        return TimelineSampler(
            data,
            settings.max_items_per_user,
            num_hops=settings.num_layers,
            run_length=settings.run_length,
            sequels=settings.sequels,
            time_unit=settings.time_unit,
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
