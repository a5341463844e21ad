"""The two content-based sources: by the items' words, and by their given vectors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from .._bounds import Size
from .._jit import bare_kernel
from ..data import EventStore
from ..events.content import VECTOR, WORD, WORD_WEIGHT
from ..ops.simd import load, store, width_tag, zero_row
from .candidate_rows import keep_top
from .content_based import RECENT, SIMILARITY_FEATURES, ContentSource, NearestItems
from .source import CandidateBatch

_AS_COSINES = width_tag(RECENT)


class _Sparse(NamedTuple):
    """A sparse matrix in CSR form, for kernels."""

    ptr: np.ndarray
    column: np.ndarray
    weight: np.ndarray


class _InvertedIndex(NamedTuple):
    """The words of each item, and the reverse. Words of only one item are left out."""

    words_of: _Sparse
    items_with: _Sparse


@dataclass(frozen=True)
class SimilarWords(ContentSource):
    """Compares items by the TF-IDF vectors of their titles, groups, tags and texts.

    Args:
        max_items_per_word: The search for an item's nearest follows each word only to
            this many items, those in which it weighs most. (default: :obj:`256`)
    """

    max_items_per_word: Size = 256

    name = 'words'
    features = tuple(f'words_{name}' for name in SIMILARITY_FEATURES)
    kinds = ('like in words',)
    content_key = WORD

    def build_index(self, store: EventStore) -> _InvertedIndex:
        word, weight = store.content[WORD], store.content[WORD_WEIGHT]
        item, place = np.nonzero(word >= 0)
        _, word, count = np.unique(
            word[item, place], return_inverse=True, return_counts=True
        )
        is_shared = count[word] > 1
        item, weight = item[is_shared], weight[item, place][is_shared]
        word = (np.cumsum(count > 1) - 1)[word[is_shared]]
        by_word = np.lexsort((-weight, word))
        return _InvertedIndex(
            _sparse(item, word, weight, store.num_items),
            _sparse(word[by_word], item[by_word], weight[by_word], (count > 1).sum()),
        )

    def find_nearest(
        self,
        index: _InvertedIndex,
        items: np.ndarray,
        nearest: NearestItems,
    ) -> None:
        size = len(nearest.total) + 1
        buffers = np.empty(size, np.uint32), np.empty(size, np.float32)
        _find_nearest(index, self.max_items_per_word, items, nearest, *buffers)

    def cosines(
        self, batch: CandidateBatch, index: _InvertedIndex, last: np.ndarray
    ) -> np.ndarray:
        def make() -> tuple[np.ndarray, np.ndarray]:
            most = RECENT * np.diff(index.words_of.ptr).max()
            place = np.zeros(len(index.items_with.ptr), np.int32)
            return place, np.zeros((most + 1, RECENT), np.float32)

        out = np.empty((*batch.item.shape, RECENT), np.float32)
        profile = batch.workspace((self, 'profile'), make)
        _cosines(index.words_of, batch.item, batch.rows.size, last, *profile, out)
        return out


def _sparse(
    row: np.ndarray, column: np.ndarray, weight: np.ndarray, size: int
) -> _Sparse:
    return _Sparse(
        row.searchsorted(np.arange(size + 1)), column.astype(np.int32), weight
    )


@bare_kernel
def _find_nearest(
    index: _InvertedIndex,
    max_items_per_word: int,
    items: np.ndarray,
    nearest: NearestItems,
    listed: np.ndarray,
    weight: np.ndarray,
) -> None:
    words_of, items_with, total = index.words_of, index.items_with, nearest.total
    for item in items:
        count = 0
        for at in range(words_of.ptr[item], words_of.ptr[item + 1]):
            word = words_of.column[at]
            start = items_with.ptr[word]
            stop = min(items_with.ptr[word + 1], start + max_items_per_word)
            for k in range(start, stop):
                other = items_with.column[k]
                product = words_of.weight[at] * items_with.weight[k]
                listed[count] = other
                count += (total[other] == 0) & (product > 0)
                total[other] += product
        for k in range(count):
            weight[k], total[listed[k]] = total[listed[k]] * (listed[k] != item), 0
        for k in range(keep_top(listed, weight, count, nearest.item.shape[1])):
            nearest.item[item, k], nearest.cosine[item, k] = listed[k], weight[k]
        nearest.is_known[item] = True


@bare_kernel
def _cosines(
    words_of: _Sparse,
    candidates: np.ndarray,
    size: np.ndarray,
    last: np.ndarray,
    place: np.ndarray,
    profile: np.ndarray,
    out: np.ndarray,
) -> None:
    """`profile[place[word]]` holds a word's weight in each last item; row 0 is zero."""
    ptr, word, weights = words_of.ptr, words_of.column, (profile, _AS_COSINES)
    for t in range(len(candidates)):
        count = 0
        for rank, item in enumerate(last[t]):
            for at in range(ptr[item], ptr[item + 1] * (item >= 0)):
                if place[word[at]] == 0:
                    place[word[at]] = count = count + 1
                    store(weights, count, zero_row(weights))
                profile[place[word[at]], rank] = words_of.weight[at]
        for k in range(size[t]):
            cosines, item = zero_row(weights), candidates[t, k]
            for at in range(ptr[item], ptr[item + 1]):
                cosines = cosines + words_of.weight[at] * load(weights, place[word[at]])
            store((out[t], _AS_COSINES), k, cosines)
        for item in last[t]:
            for at in range(ptr[item], ptr[item + 1] * (item >= 0)):
                place[word[at]] = 0


#: The most cosines that are computed at once.
_BLOCK = 2**22


class _Cells(NamedTuple):
    """The items' unit vectors, followed by a zero vector for the item -1.

    An item's nearest are searched among the `members` of its `home` cell.
    """

    vector: Tensor
    home: np.ndarray
    members: list[Tensor]


@dataclass(frozen=True)
class SimilarVectors(ContentSource):
    """Compares items by the vectors that the caller gave, such as a language model's.

    The search uses an inverted file index (IVF), and costs `n √n` for `n` items. The
    items numbered 0, 1, 4, 9 and so on are the centres of its cells, so that appended
    items leave the earlier centres as they are.

    Args:
        num_cells: An item is a member of this many cells, those nearest to it.
            (default: :obj:`16`)
    """

    num_cells: Size = 16

    name = 'vectors'
    features = tuple(f'vectors_{name}' for name in SIMILARITY_FEATURES)
    kinds = ('like in vectors',)
    content_key = VECTOR

    def build_index(self, store: EventStore) -> _Cells | None:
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
        self,
        cells: _Cells,
        items: np.ndarray,
        nearest: NearestItems,
    ) -> None:
        # A whole cell at once, so that no result depends on who else is in the batch.
        for cell in set(cells.home[items].tolist()) - {-1}:
            members = cells.members[cell]
            rows, size = cells.vector[members].t(), min(self.list_size, len(members))
            asking = torch.from_numpy(np.flatnonzero(cells.home == cell))
            for part in asking.split(max(_BLOCK // len(members), 1)):
                cosine = (cells.vector[part] @ rows).float()
                cosine, at = cosine.masked_fill_(part[:, None] == members, 0).topk(size)
                nearest.item[part.numpy(), :size] = members[at].numpy()
                nearest.cosine[part.numpy(), :size] = cosine.clamp(min=0).numpy()
            nearest.is_known[asking.numpy()] = True
        nearest.is_known[items] = True

    def cosines(
        self, batch: CandidateBatch, cells: _Cells, last: np.ndarray
    ) -> np.ndarray:
        # In parts, so that the gathered vectors stay in the cache.
        parts = (torch.from_numpy(x).split(16) for x in (batch.item, last))
        cosines = [cells.vector[a] @ cells.vector[b].mT for a, b in zip(*parts)]
        return torch.cat(cosines).float().numpy()
