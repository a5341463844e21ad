"""Scores how alike two items are, as a sum of terms that each have a ground."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from ..._jit import kernel
from ...data import EventStore
from ...data.content import WORD, WORD_WEIGHT
from .taken_together import Takers

#: A group or a word that more items have says nothing about two of them.
MAX_SHARING = 1000
#: An item brings along this many of those whose `features` are nearest.
NUM_NEAREST = 64
#: About so many pairs, or cosines of `features`, are held at a time.
BLOCK_SIZE = 2**21


#: What each term counts for.
WEIGHTS = {
    'together': 1.0,
    'embedding': 0.1,
    'series': 0.3,
    'group': 0.1,
    'words': 0.2,
    'vectors': 0.2,
}


class Pairs(NamedTuple):
    """Some sources, and the items that have something in common with them.

    Attributes:
        ptr: The `n`-th source has the pairs `ptr[n]` to `ptr[n + 1] - 1`.
        people: How many took the two together.
        terms: By the names in `WEIGHTS`, what a pair scores on each ground.
        score: Their sum.
    """

    ptr: np.ndarray
    source: np.ndarray
    item: np.ndarray
    people: np.ndarray
    terms: dict[str, np.ndarray]
    score: np.ndarray


class Similarity:
    """Finds the items that have something in common with others, and how much."""

    def __init__(self, store: EventStore, embedding: Tensor) -> None:
        self.takers = Takers(store)
        embedding = embedding.detach().cpu()[: store.num_items]
        self._embedding = normalize(embedding - embedding.mean(dim=0)).numpy()
        one = np.ones((store.num_items, 1), np.float32)
        labels = {
            'series': (store.catalogue.series[:, None], one),
            'group': (store.catalogue.group[:, None], one),
        }
        if WORD in store.content:
            labels['words'] = store.content[WORD], store.content[WORD_WEIGHT]
        self._shared = {name: _by_label(*x) for name, x in labels.items()}

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        return np.array_split(sources, len(sources) // 128 + 1)

    def pairs(self, sources: np.ndarray, min_support: int) -> Pairs:
        together = self.takers.together(sources)
        found = {name: x[sources] @ by for name, (x, by) in self._shared.items()}
        found['together'] = together.weight
        row, item = reduce(add, found.values()).nonzero()
        source, people = sources[row], _entries(together.people, row, item)
        terms = {name: _entries(x, row, item) for name, x in found.items()}
        is_supported, count = people >= min_support, self.takers.people
        scale = np.sqrt((count[source] + 5.0) * (count[item] + 5.0))
        terms['together'] *= is_supported / scale
        cosine = _products(self._embedding, source, item)
        terms['embedding'] = cosine.clip(0) * is_supported
        terms = {name: WEIGHTS[name] * x for name, x in terms.items()}
        ptr = row.searchsorted(np.arange(len(sources) + 1))
        return Pairs(ptr, source, item, people, terms, reduce(add, terms.values()))


def _entries(matrix: csr_array, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    if len(row) == 0:
        return np.empty(0, matrix.dtype)
    matrix.sum_duplicates()  # With sorted rows, an entry is found by bisection.
    return matrix[row, column]


@kernel
def _products(vectors: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    out = np.zeros(len(one), np.float32)
    for k in range(len(one)):
        for channel in range(vectors.shape[1]):
            out[k] += vectors[one[k], channel] * vectors[other[k], channel]
    return out


def _by_label(label: np.ndarray, weight: np.ndarray) -> tuple[csr_array, csr_array]:
    """Items by labels, and its transpose, from each item's labels and then -1."""
    item, place = np.nonzero(label >= 0)
    _, column, count = np.unique(label[item, place], False, True, True)
    kept = (count[column] > 1) & (count[column] <= MAX_SHARING)
    entries = weight[item, place][kept], (item[kept], column[kept])
    matrix = csr_array(entries, (len(label), len(count)))
    return matrix, matrix.T.tocsr()
