"""The recommender's network, and the features of events that its encoder reads."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import Embedding, Module
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData

from ..candidates import CandidateSource
from ..candidates.built_in import choose_sources, layout_of
from ..data import EventStore, Schema
from ..events.content import WORD, WORD_WEIGHT
from ..events.feedback import KIND, LIKING, UNRATED
from ..events.schema import NUM_GAPS
from ..nn import HSALGNN, ContinuationHead, bpr_loss, sampled_softmax_loss
from .pace import without_gaps
from .settings import Settings
from .word_embedding import WordEmbedding

#: The channels for the kinds of events. The first kind is all zeros, and the rarest
#: kinds share the last channel.
_KIND_CHANNELS = 6


class EventEncoder(HSALGNN):
    """An `HSALGNN` that takes a missing `edge_attr` as zeros.

    Zeros mean unrated events of the usual kind, so a caller's own batches also fit a
    model whose log had ratings or kinds.
    """

    def encode(self, batch: HeteroData) -> Tensor:
        width: int | None = getattr(self.convs[0], 'edge_dim', None)
        edge_types = self.schema.edge_types[:2]
        if width and not any('edge_attr' in batch[x] for x in edge_types):
            batch = copy.copy(batch)
            for edges in (batch[x] for x in edge_types):
                edges.edge_attr = self.item_embedding.weight.new_zeros(
                    len(edges.ordinal), width
                )
        return super().encode(batch)


def count_event_features(settings: Settings) -> int:
    """The layers' `edge_dim`, or 0."""
    if settings.graph != 'timeline':
        return 0
    return 2 * bool(settings.ratings) + _KIND_CHANNELS * bool(settings.kinds)


def with_event_features(
    batch: HeteroData, store: EventStore, settings: Settings
) -> HeteroData:
    """Sets `edge_attr` from the store that holds the batch's events.

    An event with no rating and of the usual kind has zeros, as in a bare history.
    """
    if count_event_features(settings):
        for edge_type in store.schema.edge_types[:2]:
            row = batch[edge_type].e_id.numpy()
            if 'edge' in store.columns:  # The graph's order is not the store's.
                row = store.limit_of(batch[edge_type].ordinal.numpy()) - 1
            features = _event_features(store, row, settings)
            batch[edge_type].edge_attr = torch.from_numpy(features)
    return batch


def _event_features(
    store: EventStore, row: np.ndarray, settings: Settings
) -> np.ndarray:
    """The features of some rows of the store."""
    features = np.zeros((len(row), count_event_features(settings)), np.float32)
    if settings.kinds and KIND in store.columns and len(store):
        kind = np.minimum(store.columns[KIND][row], _KIND_CHANNELS)
        features[kind > 0, kind[kind > 0] - 1] = 1
    if settings.ratings and LIKING in store.columns and len(store):
        difference = 4 * (store.columns[LIKING][row] - UNRATED)
        features[:, -2] = np.maximum(difference, 0)
        features[:, -1] = np.maximum(-difference, 0)
    return features


#: Scales the embedding of a user's idle time, so that it learns as fast as the head.
IDLE_SCALE = 3


class Network(Module):
    """The encoder and the head that the settings describe, and their loss.

    Args:
        settings: The recommender's settings, with those that depend on the log filled
            in.
        schema: The names of the node and edge types.
        num_users: The number of users.
        num_items: The number of items.
        sources: Further candidate sources, or built-in ones with other constants.
            (default: :obj:`()`)
        vocabulary: The words that are part of the items' embeddings.
            (default: :obj:`None`)
    """

    #: Whether its loss also covers the items after each target's: see `Ahead`.
    looks_ahead = False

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
            heads=settings.heads or 1,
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
        """`[num_items, channels]`. The items' embeddings."""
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
        """Initializes the head to score candidates with this feature highly."""
        if (head := self.head) is not None:
            for weight in (head.lin_features.weight, *head.lin_query.parameters()):
                weight[0] = 0
            head.lin_features.weight[0, self.feature_names.index(feature)] = 1.5
            head.lin_out.weight[0, 0] = 1.5

    @torch.no_grad()
    def reset_untaken(self, store: EventStore) -> None:
        """Gives the items with no event the embedding that an appended item gets.

        It does so only under `new_items`, where training never reaches them.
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
        """Gives cold-start items the others' mean embedding, plus that of their words.

        Training pushes most items' scores below zero, so a zero row would outrank them
        for everybody. `words` are `Words.word` and `Words.weight` of all items.
        """
        if is_new.any() and not is_new.all():
            table = self.encoder.item_embedding.weight
            new = torch.from_numpy(is_new).to(table.device)
            rows = (~new).to(table.dtype) @ table / (~new).sum()
            if self.words is not None and words is not None:
                rows = rows + self.words(*(x[is_new] for x in words))
            table[new] = rows.to(table.dtype)

    @torch.no_grad()
    def scale_queries(self, factor: float) -> None:
        """Multiplies all queries by `factor`, by way of their last weights."""
        for part in filter(None, (self.encoder.readout, self.idle_embedding)):
            for weight in part.parameters():
                weight.mul_(factor)

    def query(self, batch: HeteroData) -> Tensor:
        """The vectors that score the items for a batch's targets."""
        query = self.encoder.encode(batch)
        if self.idle_embedding is not None and 'idle' in batch:
            query = query + IDLE_SCALE * self.idle_embedding(batch.idle)
        return query

    def forward(self, batch: HeteroData) -> Tensor:
        """The loss on a batch from `NextItemLoader`."""
        y = batch[self.encoder.schema.user].y
        if self.training and self.settings.gap_dropout:
            # One draw for each target is enough, as there are no more timelines.
            draws = torch.rand(len(y), device=y.device)
            batch = without_gaps(batch, draws < self.settings.gap_dropout)
        query = self.query(batch)
        if (head := self.head) is not None:
            inputs = (query, self.table, batch.candidates, batch.negatives, y)
            losses, score, rows = head.loss_terms(*inputs)
            if 'ahead' not in batch:
                return losses.mean()
            later = batch.ahead.losses(query, head.gate(query), rows, score + losses)
            return (losses + later).mean() / (1 + batch.ahead.weight.sum(dim=1).mean())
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
