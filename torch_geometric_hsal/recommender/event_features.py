"""Tells a timeline the ratings and kinds of its events, as its edges' features."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import EventStore
from ..events.feedback import KIND, LIKING, UNRATED
from ..nn import HSALGNN
from .settings import Settings

#: So many kinds have a channel of their own. The first needs none; the rarest share.
_KIND_CHANNELS = 6


class EventEncoder(HSALGNN):
    """Takes the events of a batch without `edge_attr` as unrated and of the usual kind.

    So callers' own batches fit a model whose log happened to have ratings or kinds.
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
            features = event_features(store, row, settings)
            batch[edge_type].edge_attr = torch.from_numpy(features)
    return batch


def event_features(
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
