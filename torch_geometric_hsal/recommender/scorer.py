import copy
import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import Candidates, Targets
from ..data.guest import with_guest
from ..data.index import GraphIndex
from ..loader import NextItemLoader
from ..loader.next_item_loader import make_batch
from ..sampler import CandidateSampler, EventSampler, SequelSampler, TimelineSampler
from .network import Network
from .settings import Settings


class Scorer:
    """A network at work on one graph, with the samplers that its settings describe."""

    def __init__(
        self, network: Network, data: HeteroData, exclude_seen: bool | None = None
    ) -> None:
        settings = network.settings
        if exclude_seen is not None:
            settings = replace(settings, exclude_seen=exclude_seen)
        self.network = network
        self.data = data
        self.index = GraphIndex.of(data)
        self.sampler = _make_sampler(data, settings)
        self.candidates = _make_candidates(data, settings)

    def loader(self, targets: Targets, **options: Any) -> NextItemLoader:
        """Shuffled training batches."""
        settings = self.network.settings
        return NextItemLoader(
            self.data,
            self.sampler,
            targets,
            settings.batch_size or 1,
            shuffle=True,
            candidates=None if settings.loss == 'softmax' else self.candidates,
            **options,
        )

    def for_guest(self, items: Tensor) -> 'Scorer':
        """A scorer for one more user, the last, who has just taken `items`."""
        settings = self.network.settings
        alone = settings.graph == 'timeline'
        guest = copy.copy(self)
        guest.data, guest.index = with_guest(self.data, self.index, items, alone=alone)
        guest.sampler = _make_sampler(guest.data, settings)
        guest.candidates = self.candidates.for_guests(guest.index)
        return guest

    def __call__(self, targets: Targets) -> Tensor:
        """`[T, num_items]` scores; `-inf` for items that are not on offer."""
        return self._score(targets)[0]

    @torch.no_grad()
    def explain(self, targets: Targets) -> tuple[Tensor, Candidates | None]:
        """The scores, and the candidates whose own entry gave them most of theirs."""
        score, query, found = self._score(targets)
        if self.network.head is None or found is None:
            return score, None
        own = self.network.head.candidate_logits(query, self.network.table, found)
        decides = own > score.gather(1, found.item.clamp(min=0)) - math.log(2)
        return score, found._replace(item=found.item.where(decides, -1))

    @torch.no_grad()
    def _score(self, targets: Targets) -> tuple[Tensor, Tensor, Candidates | None]:
        network, device = self.network, self.network.table.device
        if network.training:  # Each of these two walks costs a tenth of one request.
            network.eval()
        batch = make_batch(self.data, self.sampler, targets)
        batch.catalogue = self.candidates.catalogue(targets)
        if network.head is not None:
            batch.candidates = self.candidates.propose(targets)
        if device.type != 'cpu':
            batch = batch.to(device)
        query = network.encoder.encode(batch)
        if network.head is None:
            score = network.encoder.score(query)
            return score.masked_fill_(batch.catalogue.blocked, -torch.inf), query, None
        score = network.head(query, network.table, batch.candidates, batch.catalogue)
        return score, query, batch.candidates


def _make_sampler(data: HeteroData, settings: Settings) -> EventSampler:
    if settings.graph == 'timeline':
        return TimelineSampler(
            data,
            settings.max_items_per_user,
            num_hops=settings.num_layers,
            run_length=settings.run_length,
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


def _make_candidates(data: HeteroData, settings: Settings) -> CandidateSampler:
    head = settings.head  # Without it, only the pools of items are needed.
    return CandidateSampler(
        data,
        settings.num_candidates if head else 1,
        series=head and settings.series,
        votes=head and settings.votes,
        groups=head and settings.groups,
        trend=head and settings.trend,
        exclude_seen=settings.exclude_seen,
        max_takers=settings.max_takers,
        num_negatives=settings.num_negatives,
    )
