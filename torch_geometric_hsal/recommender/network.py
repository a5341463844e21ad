from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import Embedding, Module
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.data import HeteroData

from ..candidates import CandidateSource
from ..candidates.built_in import choose_sources, layout_of
from ..data import EventStore, Schema
from ..events.content import WORD, WORD_WEIGHT
from ..events.schema import NUM_GAPS
from ..nn import ContinuationHead, bpr_loss, sampled_softmax_loss
from .event_features import EventEncoder, count_event_features
from .pace import without_gaps
from .settings import Settings
from .word_embedding import WordEmbedding

#: An idle time's vector counts this many times, so that it learns as fast as the head.
IDLE_SCALE = 3


class Network(Module):
    """The encoder and the head that the settings describe, and their loss.

    `sources` are further candidate sources, or built-in ones with other constants.
    `vocabulary` has the words that take part in the items' embeddings.
    """

    def __init__(
        self,
        settings: Settings,
        schema: Schema,
        num_users: int,
        num_items: int,
        sources: Iterable[CandidateSource] = (),
        vocabulary: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings
        cap = settings.max_items_per_user
        self.encoder = EventEncoder(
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
                settings.hidden_channels,
                settings.head_channels,
                num_features=len(self.feature_names),
            )
        self.idle_embedding: Embedding | None = None
        if settings.idle_share:
            zeros = torch.zeros(NUM_GAPS, settings.hidden_channels)
            self.idle_embedding = Embedding.from_pretrained(zeros, False, padding_idx=0)
        self.words: WordEmbedding | None = None
        if vocabulary is not None:
            self.words = WordEmbedding(vocabulary, settings.hidden_channels)
            # On a sparse log, the random start would outweigh what the words teach.
            torch.nn.init.normal_(self.encoder.item_embedding.weight, std=0.02)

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
        """Starts the items with no event anew, as appended ones start.

        With `new_items`, they are never trained on.
        """
        is_taken, words = np.diff(store.index.item_ptr) > 0, None
        if self.words is not None:
            words = (store.content[WORD], store.content[WORD_WEIGHT])
            self.words.centre_on(*(x[is_taken] for x in words))
        if self.settings.new_items:
            self.start_anew(~is_taken, words)

    @torch.no_grad()
    def start_anew(
        self, is_new: np.ndarray, words: Sequence[np.ndarray] | None
    ) -> None:
        """Gives some items the others' mean embedding, and what their words add.

        Training pushes most items' scores below zero, so a zero row would outrank them
        for everybody. `words` are all items' `Words.word` and `Words.weight`.
        """
        if is_new.any() and not is_new.all():
            table = self.encoder.item_embedding.weight
            new = torch.from_numpy(is_new).to(table.device)
            rows = (~new).to(table.dtype) @ table / (~new).sum()
            if self.words is not None and words is not None:
                rows = rows + self.words(*(x[is_new] for x in words))
            table[new] = rows.to(table.dtype)

    def query(self, batch: HeteroData) -> Tensor:
        """The vectors that score the items for a batch's targets."""
        query = self.encoder.encode(batch)
        if self.idle_embedding is not None and 'idle' in batch:
            query = query + IDLE_SCALE * self.idle_embedding(batch.idle)
        return dropout(query, self.settings.query_dropout or 0.0, self.training)

    def forward(self, batch: HeteroData) -> Tensor:
        """The loss on a batch from `NextItemLoader`."""
        y = batch[self.encoder.schema.user].y
        if self.training and self.settings.gap_dropout:
            lots = torch.rand(len(y), device=y.device)  # No more timelines than that.
            batch = without_gaps(batch, lots < self.settings.gap_dropout)
        query = self.query(batch)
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
