"""Scores how alike two items are, as a sum of terms that each have a ground."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from ..._jit import kernel
from ...candidates.likeness import Alike
from ...candidates.vectors import Vectors
from ...data import EventStore
from ...events.content import VECTOR, WORD, WORD_WEIGHT
from .taken_together import Takers

#: What each term counts for. `benchmarks/similar.py --validation` varies them.
WEIGHTS = {
    'together': 0.75,
    'embedding': 0.05,
    'series': 0.3,
    'group': 0.05,
    'words': 0.2,
    'vectors': 0.2,
}
#: What was taken together is divided by each item's people, plus `SHRINKAGE`, to these
#: powers. A higher second one would list fewer bestsellers.
SHRINKAGE, SOURCE_POWER, ITEM_POWER = 10, 0.5, 0.2
#: Shared words may be chance, as in "The Road" and "Tara Road". They count half once so
#: many people have taken the source, and too few of them the other item.
FADING_PEOPLE = 20
#: A group or a word that more items have says nothing about two of them.
MAX_SHARING = 1000
#: At most about so many pairs are held at a time.
BLOCK_PAIRS = 2**20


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
    """Finds the items that have something in common with others, and how much.

    Only such pairs are looked at, so the cost is not that of all items by all.
    """

    def __init__(self, store: EventStore, embedding: Tensor) -> None:
        self._takers, self._position = Takers(store), store.catalogue.position
        self._embedding = _centred(embedding.detach().cpu())
        one = np.ones((store.num_items, 1), np.float32)
        self._shared = {
            'series': _by_label(store.catalogue.series[:, None], one, store.num_items),
            'group': _by_label(store.catalogue.group[:, None], one, MAX_SHARING),
        }
        if WORD in store.content:
            words = store.content[WORD], store.content[WORD_WEIGHT]
            self._shared['words'] = _by_label(*words, MAX_SHARING)
        self._most_sharing: Any = sum(
            x.astype(bool) @ np.diff(by.indptr) for x, by in self._shared.values()
        )
        self._cells = Vectors().prepare(store)
        if self._cells is not None:
            self._vectors = _centred(torch.from_numpy(store.content[VECTOR]))
            self._nearest = Alike.empty(store.num_items, Vectors().list_size)

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        """Cuts `sources` so that the pairs of one block have a bounded size."""
        most = self._takers.most_neighbours(sources) + self._most_sharing[sources]
        block = (most + Vectors.list_size).cumsum() // BLOCK_PAIRS
        return np.split(sources, np.flatnonzero(np.diff(block)) + 1)

    def pairs(self, sources: np.ndarray, min_support: int) -> Pairs:
        together = self._takers.together(sources)
        found = {name: x[sources] @ by for name, (x, by) in self._shared.items()}
        found['together'] = together.weight
        if self._cells is not None:
            found['vectors'] = self._near_in_vectors(sources)
        every = reduce(add, found.values())
        every.sum_duplicates()  # Of equal scores, the lower index is to win.
        row, item = np.array(every.nonzero(), np.int64)
        source, people = sources[row], _entries(together.people, row, item)
        terms = {name: _entries(x, row, item) for name, x in found.items()}

        # The embeddings have memorised histories, so they need as many people.
        trust = (people >= min_support) * self._takers.beyond_chance(
            source, item, people
        )
        terms['embedding'] = trust * _cosines(self._embedding, source, item)
        terms['together'] *= trust / (
            (self._takers.people[source] + SHRINKAGE) ** SOURCE_POWER
            * (self._takers.people[item] + SHRINKAGE) ** ITEM_POWER
        )
        if 'words' in terms:
            faded = FADING_PEOPLE / (FADING_PEOPLE + self._takers.people[source])
            terms['words'] *= np.where(people >= min_support, 1, faded)
        # The next volume leads, and one that lies behind counts as twice as far.
        ahead = self._position[item] - self._position[source]
        terms['series'] /= np.maximum(ahead, -2 * ahead).clip(1)
        if self._cells is not None:
            terms['vectors'] = _cosines(self._vectors, source, item)
        terms = {name: WEIGHTS[name] * x for name, x in terms.items()}
        ptr = row.searchsorted(np.arange(len(sources) + 1))
        return Pairs(ptr, source, item, people, terms, reduce(add, terms.values()))

    def _near_in_vectors(self, sources: np.ndarray) -> csr_array:
        nearest, no_batch = self._nearest, cast(Any, None)
        Vectors().find_nearest(
            no_batch,
            cast(Any, self._cells),
            sources[~nearest.is_known[sources]],
            nearest,
        )
        row, place = nearest.cosine[sources].nonzero()
        entries = (
            np.ones(len(row), np.float32),
            (row, nearest.item[sources[row], place]),
        )
        return csr_array(entries, (len(sources), len(self._position)))


def _centred(vectors: Tensor) -> np.ndarray:
    """Unit vectors, without what all have in common. Zero is none, and stays."""
    is_given = vectors.any(dim=1, keepdim=True)
    mean = vectors.sum(dim=0) / is_given.sum().clamp(min=1)
    # An item that was never trained has the mean, but for rounding.
    shortest = 1e-3 * float(vectors.norm(dim=1).max()) + 1e-12
    return (normalize(vectors - mean, eps=shortest) * is_given).numpy()


def _entries(matrix: csr_array, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    if len(row) == 0:  # SciPy would return a sparse one.
        return np.empty(0, matrix.dtype)
    matrix.sum_duplicates()  # With sorted rows, an entry is found by bisection.
    return matrix[row, column]


@kernel
def _cosines(vectors: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Those of pairs of unit vectors, or 0 if that is more. It gathers no copies."""
    out = np.zeros(len(one), np.float32)
    for k in range(len(one)):
        total = np.float32(0)
        for channel in range(vectors.shape[1]):
            total += vectors[one[k], channel] * vectors[other[k], channel]
        out[k] = total * (total > 0)
    return out


def _by_label(
    label: np.ndarray, weight: np.ndarray, most: int
) -> tuple[csr_array, csr_array]:
    """Items by the labels that 2 to `most` of them have, and back. -1 is no label."""
    item, place = np.nonzero(label >= 0)
    _, column, count = np.unique(label[item, place], False, True, True)
    kept = (count[column] > 1) & (count[column] <= most)
    entries = weight[item, place][kept], (item[kept], column[kept])
    matrix = csr_array(entries, (len(label), len(count)))
    return matrix, matrix.T.tocsr()
