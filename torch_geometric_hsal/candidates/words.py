"""Candidates by the words of titles, authors, tags and descriptions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._bounds import Size
from .._jit import bare_kernel
from ..data import EventStore
from ..events.content import WORD, WORD_WEIGHT
from ..ops.simd import load, store, width_tag, zero_row
from .batch import CandidateBatch
from .likeness import LIKENESS_FEATURES, RECENT, Alike, Likeness
from .selection import keep_top

_AS_COSINES = width_tag(RECENT)


class _Sparse(NamedTuple):
    """A sparse matrix: row `r` has the entries `ptr[r]` to `ptr[r + 1] - 1`."""

    ptr: np.ndarray
    column: np.ndarray
    weight: np.ndarray


class _InvertedIndex(NamedTuple):
    """Items by words, and words by items. It lacks the words that only one item has."""

    words_of: _Sparse
    items_with: _Sparse


@dataclass(frozen=True)
class Words(Likeness):
    """Two items are as alike as the cosine of their TF-IDF vectors.

    Args:
        max_items_per_word: In the search for an item's nearest, a word leads to the
            items in which it weighs most. So the cost of a search is bounded.
    """

    max_items_per_word: Size = 256

    name = 'words'
    features = tuple(f'words_{name}' for name in LIKENESS_FEATURES)
    kinds = ('like in words',)

    def prepare(self, store: EventStore) -> _InvertedIndex | None:
        if WORD not in store.content:
            return None
        word, weight = store.content[WORD], store.content[WORD_WEIGHT]
        item, place = np.nonzero(word >= 0)
        _, word, count = np.unique(word[item, place], False, True, True)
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
        batch: CandidateBatch,
        index: _InvertedIndex,
        items: np.ndarray,
        alike: Alike,
    ) -> None:
        spare = (batch.rows.listed, batch.rows.weight)
        _find_nearest(index, self.max_items_per_word, items, alike, *spare)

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
    alike: Alike,
    listed: np.ndarray,
    weight: np.ndarray,
) -> None:
    words_of, items_with, total = index.words_of, index.items_with, alike.total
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
        for k in range(keep_top(listed, weight, count, alike.item.shape[1])):
            alike.item[item, k], alike.cosine[item, k] = listed[k], weight[k]
        alike.is_known[item] = True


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
    """`profile[place[word]]` is a word's weight in each last item; row 0 is zero."""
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
