from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData

from ..candidates import CandidateSource
from ..candidates.built_in import choose_sources, layout_of
from ..data import EventStore, Schema
from ..nn import HSALGNN, ContinuationHead, bpr_loss, sampled_softmax_loss
from .event_features import count_event_features
from .settings import Settings


class Network(Module):
    """The encoder and the head that the settings describe, and their loss.

    `sources` are further candidate sources, or built-in ones with other constants.
    """

    def __init__(
        self,
        settings: Settings,
        schema: Schema,
        num_users: int,
        num_items: int,
        sources: Iterable[CandidateSource] = (),
    ) -> None:
        super().__init__()
        self.settings = settings
        cap = settings.max_items_per_user
        self.encoder = HSALGNN(
            num_users,
            num_items,
            settings.hidden_channels,
            settings.num_layers,
            dropout=settings.dropout or 0.0,
            timeline=settings.graph == 'timeline',
            time_gaps=settings.time_gaps,
            residual=settings.residual,
            edge_type=schema.interacts,
            fusion=settings.fusion,
            positional=settings.positional,
            sequels=settings.sequels,
            attention_dropout=settings.attention_dropout,
            num_ranks=cap if cap > 0 else 50,
            edge_dim=count_event_features(settings) or None,
        )
        self.sources: tuple[CandidateSource, ...] = ()
        self.feature_names: tuple[str, ...] = ()
        self.head: ContinuationHead | None = None
        if settings.head:
            switches = settings.source_switches()
            self.sources = choose_sources(switches, settings.max_takers, sources)
            self.feature_names = tuple(layout_of(self.sources).features)
            self.head = ContinuationHead(
                settings.hidden_channels, num_features=len(self.feature_names)
            )

    @property
    def table(self) -> Tensor:
        """The vectors of all items."""
        return self.encoder.encode_items()

    def is_finite(self) -> bool:
        """Whether no weight is NaN or infinite."""
        # Unlike a mask, the extremes need no copy of a large table.
        extremes = (x.detach().aminmax() for x in self.parameters() if x.numel())
        return bool(
            torch.stack([x for pair in extremes for x in pair]).isfinite().all()
        )

    @torch.no_grad()
    def favour(self, feature: str) -> None:
        """Starts the head with a strong liking for candidates that have a feature."""
        if (head := self.head) is not None:
            for weight in (head.lin_features.weight, *head.lin_query.parameters()):
                weight[0] = 0
            head.lin_features.weight[0, self.feature_names.index(feature)] = 1.5
            head.lin_out.weight[0, 0] = 1.5

    @torch.no_grad()
    def reset_untaken(self, store: EventStore) -> None:
        """Gives the items with no event the mean embedding, as appended ones get.

        With `new_items`, training never touches them.
        """
        table = self.encoder.item_embedding.weight
        is_taken = torch.from_numpy(np.diff(store.index.item_ptr) > 0).to(table.device)
        if self.settings.new_items and not is_taken.all():
            table[~is_taken] = is_taken.to(table.dtype) @ table / is_taken.sum()

    def forward(self, batch: HeteroData) -> Tensor:
        """The loss on a batch from `NextItemLoader`."""
        query, y = self.encoder.encode(batch), batch[self.encoder.schema.user].y
        if self.head is not None:
            return self.head.loss(
                query, self.table, batch.candidates, batch.negatives, y
            )
        if self.settings.loss == 'softmax':
            return cross_entropy(self.encoder.score(query), y)
        pool = batch.negatives
        positive = (query * self.table[y]).sum(dim=1)
        negatives = (query @ self.table[pool.item].t()).masked_fill(
            pool.blocked, -torch.inf
        )
        if self.settings.loss == 'bpr':
            return bpr_loss(positive, negatives)
        return sampled_softmax_loss(positive, negatives, pool.log_q)
