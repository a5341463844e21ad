"""A second loss, which asks a query to score the items after its target's highly too.

Whatever a user takes soon could as well have come next. On a sparse log, those items
are most of what an embedding can learn about the items near it.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, softplus

from ..candidates.trend import PoolTrends, pair_trend
from ..data import EventStore, Targets
from ..events.histories import Histories

#: The weights of the items after a target's own, which has the weight 1.
WEIGHTS = (0.5, 0.3, 0.2, 0.1)
#: They shrink in a log with more events for each item than this.
SPARSE = 60


class Ahead(NamedTuple):
    """The `A` targets that follow each of `T`. Only those of the same batch count.

    Attributes:
        place: `[T, A]`. Their places in the batch.
        weight: `[T, A]`. It is 0 where there is none.
        trend: `[T, A, 3]`. Their items' trends, at the earlier target's cutoff.
    """

    place: Tensor
    weight: Tensor
    trend: Tensor

    @classmethod
    def of(cls, store: EventStore, trends: PoolTrends, targets: Targets) -> 'Ahead':
        """For a batch in which each user's targets stand together, oldest first."""
        user, size = targets.user.numpy(), len(targets)
        later = np.arange(size)[:, None] + 1 + np.arange(len(WEIGHTS))
        place, histories = later.clip(max=size - 1), Histories.of(store, targets)
        follows = (later < size) & (user[place] == user[:, None])
        follows &= histories.end[place] >= histories.end[:, None]
        limits, step = trends.steps(histories)
        item = np.asarray(targets.item, np.int64)[place].ravel()
        trend = pair_trend(store, item, limits[step].repeat(len(WEIGHTS), axis=0))
        weight = torch.from_numpy(follows) * torch.tensor(WEIGHTS)
        weight *= min(SPARSE * store.num_items / len(store), 1)
        return cls(torch.from_numpy(place), weight, trend.view(*place.shape, -1))

    def losses(self, query: Tensor, gate: Tensor, own: Tensor, total: Tensor) -> Tensor:
        """`[T]` losses of the later items' base logits, against the whole softmax.

        `own` has the embeddings of the targets' items, and `total` the logarithms of
        their softmaxes' denominators.
        """
        logits = (embedding(self.place, own) * query.unsqueeze(1)).sum(dim=2)
        logits = logits + (self.trend * gate.unsqueeze(1)).sum(dim=2)
        return (softplus(total.unsqueeze(1) - logits) * self.weight).sum(dim=1)
