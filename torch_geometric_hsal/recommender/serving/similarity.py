"""Scores how similar two items are, as a sum of terms that can each be a reason."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from ..._jit import kernel
from ...candidates.content_based import NearestItems
from ...candidates.user_counts import first_users
from ...candidates.words_and_vectors import SimilarVectors
from ...data import EventStore
from ...events.content import VECTOR, WORD, WORD_WEIGHT
from ...events.feedback import LIKING, NEUTRAL
from ...events.index import EventIndex, expand_ranges

#: Two items co-occur, or are taken *together*, within this many events of a history.
REACH = 50
#: A co-occurrence weighs half at this distance, or with this share of the log after it.
HALVING_DISTANCE, HALVING_AGE = 16, 0.3
#: The share of its weight that a pair keeps if chance explains it. It can fill a list.
LEAST_SHARE = 0.05


class Together(NamedTuple):
    """Two `[sources, items]` matrices with the same entries. A user counts once."""

    num_users: csr_array
    weight: csr_array


class TakenTogether:
    """Counts co-occurrences over the whole log, but for events with a low rating.

    Attributes:
        num_users: How many distinct users took each item.
    """

    def __init__(self, store: EventStore) -> None:
        self._index = index = store.public
        self._num_rows = len(store)
        if LIKING in store.columns:
            rows = np.sort(index.row[store.columns[LIKING][index.row] >= NEUTRAL])
            ends = (store.columns['user'], store.columns['item'])
            self._index = EventIndex.of(rows, *ends, store.num_users, store.num_items)
        self.num_users = first_users(self._index)[0]
        # How likely two events are to lie within reach of each other.
        self._chance = min(2 * REACH / len(store), 1 / store.num_users)

    def most_neighbours(self, sources: np.ndarray) -> np.ndarray:
        """A bound on how many items were taken together with each."""
        ptr = self._index.item_ptr
        return np.minimum(2 * REACH * (ptr[sources + 1] - ptr[sources]), len(ptr) - 1)

    def beyond_chance(
        self, source: np.ndarray, item: np.ndarray, num_users: np.ndarray
    ) -> np.ndarray:
        """The share of each pair's users that the items' popularity does not explain.

        Without it, a bestseller would be similar to everything.
        """
        expected = self._chance * self.num_users[source] * self.num_users[item]
        share = 1 - expected / np.maximum(num_users, 1)
        return share.clip(LEAST_SHARE).astype(np.float32)

    def together(self, sources: np.ndarray) -> Together:
        """What was taken together with each of some items."""
        capacity = self.most_neighbours(sources).sum()
        ptr, item, num_users, weight = _together(
            self._index, self._num_rows, sources, capacity
        )
        shape = (len(sources), len(self.num_users))
        # SciPy sorts indices in place, so the two must not share theirs.
        return Together(
            *(csr_array((x, item.copy(), ptr), shape) for x in (num_users, weight))
        )


@kernel
def _together(
    index: EventIndex, num_rows: int, sources: np.ndarray, capacity: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The CSR arrays of `Together`. Of a user's co-occurrences, the best counts."""
    ptr, item = np.zeros(len(sources) + 1, np.int32), np.empty(capacity, np.int32)
    num_users, weight = np.zeros(capacity, np.int32), np.zeros(capacity, np.float32)
    # For each entry, the last user who was counted, and with what weight.
    last_user, counted = np.full(capacity, -1, np.int32), np.zeros(capacity, np.float32)
    place = np.full(len(index.item_ptr) - 1, -1, np.int32)
    for row, source in enumerate(sources):
        size = ptr[row]
        slots = index.item_slot[index.item_ptr[source] : index.item_ptr[source + 1]]
        for slot in np.sort(slots):  # Groups the events by user.
            user = index.user[slot]
            start = max(slot - REACH, index.user_ptr[user])
            for near in range(start, min(slot + REACH + 1, index.user_ptr[user + 1])):
                other = index.item[near]
                if other == source:
                    continue
                if place[other] < ptr[row]:
                    place[other], item[size] = size, other
                    size += 1
                at = place[other]
                if last_user[at] != user:
                    last_user[at], counted[at] = user, 0
                    num_users[at] += 1
                age = 1 - index.row[max(near, slot)] / num_rows
                distance = abs(near - slot) / HALVING_DISTANCE
                own = 1 / (1 + distance) / (1 + age / HALVING_AGE)
                gain = max(own - counted[at], 0)
                weight[at] += gain
                counted[at] += gain
        ptr[row + 1] = size
    return ptr, item[: ptr[-1]], num_users[: ptr[-1]], weight[: ptr[-1]]


#: The weight of each term. `benchmarks/similar.py --validation` varies them.
WEIGHTS = {
    'together': 0.75,
    'embedding': 0.05,
    'series': 0.3,
    'group': 0.05,
    'words': 0.2,
    'vectors': 0.2,
}
#: Co-occurrence is divided by both items' numbers of users, plus `SHRINKAGE`, to these
#: powers. A higher `ITEM_POWER` would list fewer bestsellers.
SHRINKAGE, SOURCE_POWER, ITEM_POWER = 10, 0.5, 0.2
#: Shared words may be chance, as in "The Road" and "Tara Road". They count half once
#: the source has this many users, if too few of them took the other item.
FADING_USERS = 20
#: A group or a word that more items than this share is ignored.
MAX_SHARING = 1000
#: A series leads to this many eligible volumes on each side, plus a list's length. In a
#: longer series, the others would rank below a full list of nearer ones.
SERIES_REACH = 50
#: About this many pairs are held at a time.
BLOCK_PAIRS = 2**20


class Pairs(NamedTuple):
    """Some sources, and the items that have something in common with them.

    Attributes:
        ptr: The CSR offsets of each source's pairs.
        num_users: How many users took the two together.
        terms: By the names in `WEIGHTS`, the terms of each pair's score.
        score: Their sum.
    """

    ptr: np.ndarray
    source: np.ndarray
    item: np.ndarray
    num_users: np.ndarray
    terms: dict[str, np.ndarray]
    score: np.ndarray


class Similarity:
    """Finds the items that have something in common with others, and how much.

    Only such pairs are looked at, so the cost is not that of all items by all.
    """

    def __init__(self, store: EventStore, embedding: Tensor) -> None:
        self._together, self._items = TakenTogether(store), store.catalogue
        self._series_ptr = np.bincount(self._items.series + 1).cumsum()
        self._embedding = _centred(embedding.detach().cpu())
        one = np.ones((store.num_items, 1), np.float32)
        self._shared = {'group': _by_label(self._items.group[:, None], one)}
        if WORD in store.content:
            words = store.content[WORD], store.content[WORD_WEIGHT]
            self._shared['words'] = _by_label(*words)
        self._most_sharing: Any = sum(
            x.astype(bool) @ np.diff(by.indptr) for x, by in self._shared.values()
        )
        self._cells = SimilarVectors().prepare(store)
        if self._cells is not None:
            self._vectors = _centred(torch.from_numpy(store.content[VECTOR]))
            self._nearest = NearestItems.empty(
                store.num_items, SimilarVectors().list_size
            )

    def blocks(self, sources: np.ndarray, k: int) -> list[np.ndarray]:
        """Cuts `sources` so that the pairs of one block have a bounded size."""
        most = self._together.most_neighbours(sources) + self._most_sharing[sources]
        size = np.append(np.diff(self._series_ptr), 0)[self._items.series[sources]]
        most = most + np.minimum(size, 4 * (SERIES_REACH + k))
        block = (most + SimilarVectors.list_size).cumsum() // BLOCK_PAIRS
        return np.split(sources, np.flatnonzero(np.diff(block)) + 1)

    def pairs(
        self, sources: np.ndarray, min_support: int, k: int, masks: list[np.ndarray]
    ) -> Pairs:
        """The pairs that lists of `k` items need, under each of some item masks."""
        together = self._together.together(sources)
        found = {name: x[sources] @ by for name, (x, by) in self._shared.items()}
        found['together'] = together.weight
        if self._cells is not None:
            SimilarVectors().find_nearest(
                self._cells, sources[~self._nearest.is_known[sources]], self._nearest
            )
            found['vectors'] = self._near_in_vectors(sources)
        near = [self._near_in_series(sources, x, SERIES_REACH + k) for x in masks]
        every = reduce(add, [*found.values(), *near])
        every.sum_duplicates()  # Of equal scores, the lower index is to win.
        row, item = np.array(every.nonzero(), np.int64)
        source, num_users = sources[row], _entries(together.num_users, row, item)
        terms = {name: _entries(x, row, item) for name, x in found.items()}

        # The embeddings have memorised histories, so they need `min_support` too.
        trust = (num_users >= min_support) * self._together.beyond_chance(
            source, item, num_users
        )
        terms['embedding'] = trust * _cosines(self._embedding, source, item)
        terms['together'] *= trust / (
            (self._together.num_users[source] + SHRINKAGE) ** SOURCE_POWER
            * (self._together.num_users[item] + SHRINKAGE) ** ITEM_POWER
        )
        if 'words' in terms:
            faded = FADING_USERS / (FADING_USERS + self._together.num_users[source])
            terms['words'] *= np.where(num_users >= min_support, 1, faded)
        # The next volume leads, and one that lies behind counts as twice as far.
        series, position = self._items.series, self._items.position
        ahead = position[item] - position[source]
        is_same = (series[item] == series[source]) & (series[item] >= 0)
        terms['series'] = is_same.astype(np.float32)
        terms['series'] /= np.maximum(ahead, -2 * ahead).clip(1)
        if self._cells is not None:
            terms['vectors'] = _cosines(self._vectors, source, item)
        terms = {name: WEIGHTS[name] * x for name, x in terms.items()}
        ptr = row.searchsorted(np.arange(len(sources) + 1))
        return Pairs(ptr, source, item, num_users, terms, reduce(add, terms.values()))

    def _near_in_series(
        self, sources: np.ndarray, mask: np.ndarray, reach: int
    ) -> csr_array:
        """Of the items in `mask`, the `reach` volumes on each side of each source."""
        items, ptr, own = self._items, self._series_ptr, self._items.series[sources]
        series = np.unique(own[own >= 0])
        item = items.by_series[
            expand_ranges(ptr[series], ptr[series + 1] - ptr[series])
        ]
        item = item[mask[item]]
        key, own_key = (
            items.series[x] << 32 | items.position[x] for x in (item, sources)
        )
        volumes, first = np.unique(key, return_index=True)  # Editions share a key.
        first, at = np.append(first, len(key)), volumes.searchsorted(own_key)
        start = first[np.maximum(at - reach, volumes.searchsorted(own << 32))]
        stop = first[np.minimum(at + reach, volumes.searchsorted(own + 1 << 32))]
        item, ends = item[expand_ranges(start, stop - start)], (stop - start).cumsum()
        entries = np.ones(len(item), np.float32), item, np.append(0, ends)
        return csr_array(entries, (len(sources), len(mask)))

    def _near_in_vectors(self, sources: np.ndarray) -> csr_array:
        nearest = self._nearest
        row, place = nearest.cosine[sources].nonzero()
        entries = (
            np.ones(len(row), np.float32),
            (row, nearest.item[sources[row], place]),
        )
        return csr_array(entries, (len(sources), len(self._items.series)))


def _centred(vectors: Tensor) -> np.ndarray:
    """Subtracts the mean and normalizes. A zero vector means none, and stays zero."""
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
    """The cosines of pairs of unit vectors, clipped at 0, without copying rows."""
    out = np.zeros(len(one), np.float32)
    for k in range(len(one)):
        total = np.float32(0)
        for channel in range(vectors.shape[1]):
            total += vectors[one[k], channel] * vectors[other[k], channel]
        out[k] = total * (total > 0)
    return out


def _by_label(label: np.ndarray, weight: np.ndarray) -> tuple[csr_array, csr_array]:
    """The item-label matrix and its transpose, for labels that a few items share."""
    item, place = np.nonzero(label >= 0)
    _, column, count = np.unique(
        label[item, place], return_inverse=True, return_counts=True
    )
    kept = (count[column] > 1) & (count[column] <= MAX_SHARING)
    entries = weight[item, place][kept], (item[kept], column[kept])
    matrix = csr_array(entries, (len(label), len(count)))
    return matrix, matrix.T.tocsr()
