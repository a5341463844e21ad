"""Candidates by the user's own vectors of the items, such as a language model's."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from .._bounds import Size
from ..data import EventStore
from ..events.content import VECTOR
from .batch import CandidateBatch
from .likeness import LIKENESS_FEATURES, Alike, Likeness

#: The most cosines that are computed at once.
_BLOCK = 2**22


class _Cells(NamedTuple):
    """Vectors of length one, and last a zero one, which -1 reaches.

    An item looks for its nearest among the `members` of its `home` cell.
    """

    vector: Tensor
    home: np.ndarray
    members: list[Tensor]


@dataclass(frozen=True)
class Vectors(Likeness):
    """Two items are as alike as the cosine of their vectors.

    The search is that of an inverted file. The items numbered 0, 1, 4, 9 and so on are
    the centres of cells, so new items seldom move one. For `n` items it costs `n √n`.

    Args:
        num_cells: An item is a member of this many cells, those nearest to it.
    """

    num_cells: Size = 16

    name = 'vectors'
    features = tuple(f'vectors_{name}' for name in LIKENESS_FEATURES)
    kinds = ('like in vectors',)

    def prepare(self, store: EventStore) -> _Cells | None:
        if VECTOR not in store.content:
            return None
        vector = normalize(torch.from_numpy(store.content[VECTOR]))
        item = vector.any(dim=1).nonzero().view(-1)
        if len(item) == 0:
            return None
        centres = vector[item[torch.arange(math.isqrt(len(item) - 1) + 1) ** 2]]
        count = min(self.num_cells, len(centres))
        parts = item.split(max(_BLOCK // len(centres), 1))
        cell = torch.cat([(vector[x] @ centres.t()).topk(count).indices for x in parts])
        home = np.full(store.num_items, -1)
        home[item.numpy()] = cell[:, 0].numpy()
        members = item[cell.view(-1).argsort(stable=True) // count]
        sizes = cell.view(-1).bincount(minlength=len(centres)).tolist()
        vector = torch.cat([vector, torch.zeros_like(vector[:1])])
        return _Cells(vector, home, list(members.split(sizes)))

    def find_nearest(
        self, batch: CandidateBatch, cells: _Cells, items: np.ndarray, alike: Alike
    ) -> None:
        # A whole cell at once, so that no result depends on who else is in the batch.
        for cell in set(cells.home[items].tolist()) - {-1}:
            members = cells.members[cell]
            rows, size = cells.vector[members].t(), min(self.list_size, len(members))
            asking = torch.from_numpy(np.flatnonzero(cells.home == cell))
            for part in asking.split(max(_BLOCK // len(members), 1)):
                cosine = (cells.vector[part] @ rows).float()
                cosine, at = cosine.masked_fill_(part[:, None] == members, 0).topk(size)
                alike.item[part.numpy(), :size] = members[at].numpy()
                alike.cosine[part.numpy(), :size] = cosine.clamp(min=0).numpy()
            alike.is_known[asking.numpy()] = True
        alike.is_known[items] = True

    def cosines(
        self, batch: CandidateBatch, cells: _Cells, last: np.ndarray
    ) -> np.ndarray:
        # In parts, so that the gathered vectors stay in the cache.
        parts = (torch.from_numpy(x).split(16) for x in (batch.item, last))
        cosines = [cells.vector[a] @ cells.vector[b].mT for a, b in zip(*parts)]
        return torch.cat(cosines).float().numpy()
