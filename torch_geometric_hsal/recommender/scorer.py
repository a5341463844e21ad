import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import Candidates, EventStore, ItemPool, Targets
from ..data.eligibility import blocked_items
from ..data.from_graph import Events, store_of
from ..data.histories import Histories
from ..loader import NextItemLoader
from ..loader.next_item_loader import make_batch
from ..sampler import (
    CandidateSampler,
    EventSampler,
    NegativeSampler,
    SequelSampler,
    TimelineSampler,
)
from .event_features import with_event_features
from .memory import check_candidates
from .network import Network
from .pace import asked_later, idle_times, without_gaps
from .settings import Settings


class Scored(NamedTuple):
    """`[T, num_items]` scores, with `-inf` for items that are not on offer.

    With a head, also the candidates, the logits of their own entries, and the pool of
    all items. For reasons, also a timeline's queries with and without its last event.
    """

    score: Tensor
    candidates: Candidates | None = None
    candidate_logits: Tensor | None = None
    catalogue: ItemPool | None = None
    query: Tensor | None = None
    query_before: Tensor | None = None

    def deciding(self, row: Tensor, item: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Which of some pairs owe most of their score to a candidate's own entry.

        Returns their numbers, with that candidate's kind and anchor.
        """
        if self.candidates is None or self.candidate_logits is None:
            return row[:0], row[:0], row[:0]
        is_most = self.candidate_logits[row] > self.score[row, item, None] - math.log(2)
        decides = is_most & (self.candidates.item[row] == item[:, None])
        at, place = decides.nonzero(as_tuple=True)
        entry = (row[at], place)
        return at, self.candidates.kind[entry], self.candidates.source[entry]


class Scorer:
    """A network at work on one store, with the samplers that its settings describe."""

    #: How many other people must be behind what it proposes.
    min_support = 1

    def __init__(
        self, network: Network, data: Events, exclude_seen: bool | None = None
    ) -> None:
        self.network, settings = network, network.settings
        self.store = store = store_of(data)
        self.exclude_seen = (
            settings.exclude_seen if exclude_seen is None else exclude_seen
        )
        self.sampler = _make_sampler(store, settings)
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

    def loader(self, targets: Targets, **options: Any) -> NextItemLoader:
        """Shuffled training batches."""
        settings = self.network.settings
        if self.candidates is not None:
            options['candidates'] = self.candidates
        elif settings.loss != 'softmax':
            options['negatives'] = NegativeSampler(
                self.store, settings.num_negatives, exclude_seen=self.exclude_seen
            )
        finish = options.pop('collate_fn', None)
        if settings.idle_share:
            targets = asked_later(
                self.store, targets, settings.idle_share, settings.seed
            )
        options['collate_fn'] = partial(_collate, self.store, targets, settings, finish)
        size = settings.batch_size or 1
        return NextItemLoader(self.store, self.sampler, targets, size, True, **options)

    @torch.no_grad()
    def __call__(
        self, targets: Targets | Histories, for_reasons: bool = False
    ) -> Scored:
        """Scores all items, with one pass of the encoder and one of the head."""
        network, histories = self.network, Histories.of(self.store, targets)
        if network.training:  # Each of these two walks costs a tenth of one request.
            network.eval()
        for_reasons &= network.settings.graph == 'timeline'
        seeds = _with_and_without_last(histories) if for_reasons else histories
        batch, table = self._batch(seeds), network.table
        if self.candidates is None:
            blocked = blocked_items(histories, self.exclude_seen)
            batch.blocked = torch.from_numpy(blocked)
        else:
            check_candidates(network.settings, len(histories))
            batch.catalogue = self.candidates.catalogue(histories)
            batch.candidates = self.propose(self.candidates, histories)
        if not table.is_cpu:
            batch = batch.to(table.device)
        query, queries = network.query(batch), {}
        if for_reasons:
            before, query = query[::2], query[1::2].contiguous()
            queries = {'query': query, 'query_before': before}
        if network.head is None:
            score = network.encoder.score(query).masked_fill_(batch.blocked, -torch.inf)
            return Scored(_checked(score), None, None, None, **queries)
        own = network.head.candidate_logits(query, table, batch.candidates)
        score = network.head(query, table, batch.candidates, batch.catalogue, own)
        return Scored(
            _checked(score), batch.candidates, own, batch.catalogue, **queries
        )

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
    def mean_embedding(self) -> Tensor:
        """That of the items, for a network that no longer changes."""
        return self.network.table.detach().mean(dim=0)

    def propose(self, sampler: CandidateSampler, histories: Histories) -> Candidates:
        """The candidates that the head gets."""
        return sampler.propose(histories)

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


class ScoreOverflowError(ValueError):
    """Scores are NaN or infinite, which finite weights can cause by their size."""


def _checked(score: Tensor) -> Tensor:
    if score.numel() and not score.max() < torch.inf:
        raise ScoreOverflowError(
            "The model's scores are not finite, as after a training that diverged: "
            "train it again, with a lower 'lr'"
        )
    return score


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
