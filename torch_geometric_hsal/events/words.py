"""Turns what is written about items into TF-IDF vectors of words and word pairs."""

import html
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

#: The columns of the items that are read. `group` is the author.
TEXT_COLUMNS = ('title', 'group', 'tags', 'text')
#: An item keeps this many of its heaviest words and pairs.
MAX_WORDS = 48
#: Only this many characters of a cell are read.
MAX_CHARACTERS = 5_000
#: A word says little if this share of the items have it, and at least this many.
COMMON_SHARE, MIN_COMMON = 0.02, 20

# Where a script leaves no spaces, each character is a word, and pairs do the rest.
_UNSPACED = r'\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}'
_WORD = rf'(?V1)[{_UNSPACED}]\p{{M}}*|[\p{{L}}\p{{M}}\p{{N}}--{_UNSPACED}]+'


@dataclass(frozen=True, eq=False)
class Words:
    """A vocabulary, and the items' vectors in it. A word is known by a 31-bit hash.

    The vocabulary stays as it was fitted, so that new items move no other's vector.

    Attributes:
        vocabulary: The hashes of the words seen in `fit`, sorted.
        idf: Their inverse document frequencies, and last that of an unknown word.
        word: `[num_items, W]`. Each item's words, and then -1.
        weight: `[num_items, W]`. Their weights, L2-normalized for each item.
    """

    vocabulary: np.ndarray
    idf: np.ndarray
    word: np.ndarray
    weight: np.ndarray

    @classmethod
    def fit(cls, items: pd.DataFrame) -> 'Words | None':
        """The words of a table of items, or `None` if it has none."""
        if items.filter(TEXT_COLUMNS).isna().all(axis=None):
            return None
        counts = _count_words(items)
        if counts.nnz == 0:
            return None
        vocabulary, num_items = np.unique(counts.indices, return_counts=True)
        idf = 1 + np.log((1 + len(items)) / (1 + np.append(num_items, 0)))
        fitted = vocabulary.astype(np.int32), idf.astype(np.float32)
        return cls(*fitted, *_weigh(counts, *fitted))

    def updated(self, items: pd.DataFrame, changed: np.ndarray) -> 'Words':
        """The words of a table that has grown, or changed in some rows."""
        if len(changed) == 0 and len(items) == len(self.word):
            return self
        parts = _weigh(_count_words(items.iloc[changed]), self.vocabulary, self.idf)
        width, tables = max(self.word.shape[1], parts[0].shape[1]), []
        for old, new, blank in zip((self.word, self.weight), parts, (-1, 0)):
            table = np.full((len(items), width), blank, old.dtype)
            table[: len(old), : old.shape[1]] = old
            table[changed] = blank
            table[changed, : new.shape[1]] = new
            tables.append(table)
        return Words(self.vocabulary, self.idf, *tables)


class Keywords:
    """Compares items by those of their words that are telling, and not common."""

    def __init__(self, items: pd.DataFrame, is_telling: Callable[[str], bool]) -> None:
        self._is_telling = is_telling
        self._cells = items.filter(TEXT_COLUMNS).astype(object).fillna('').to_numpy()
        self._known: dict[int, tuple[str, ...]] = {}
        sample = range(0, len(items), len(items) // 2000 + 1)
        count = Counter(word for item in sample for word in self._of(item))
        least = max(COMMON_SHARE * len(sample), MIN_COMMON)
        self._common = {word for word in count if count[word] >= least}
        # An item's words, hashed to the bits of an integer, rule out most pairs.
        self._bits = np.zeros(len(items), object)
        self._has_bits = np.zeros(len(items), bool)

    def count_shared(self, item: np.ndarray, other: np.ndarray) -> np.ndarray:
        """How many words each pair of items shares."""
        asked = np.append(item, other)
        for x in {*asked[~self._has_bits[asked]].tolist()}:
            words = {*self._of(x)} - self._common
            self._bits[x] = sum({1 << crc32(word.encode()) % 1024 for word in words})
            self._has_bits[x] = True
        count = np.zeros(len(item), int)
        at = np.flatnonzero(self._bits[item] & self._bits[other])
        pairs = zip(map(self._of, item[at].tolist()), map(self._of, other[at].tolist()))
        count[at] = [len({*a}.intersection(b) - self._common) for a, b in pairs]
        return count

    def _of(self, item: int) -> tuple[str, ...]:
        if item not in self._known:
            words = set(split_words(' '.join(map(str, self._cells[item]))))
            self._known[item] = tuple(map(sys.intern, filter(self._is_telling, words)))
        return self._known[item]


@cache
def _word_pattern() -> Any:
    import regex  # Only now, as the layers do without it.

    return regex.compile(_WORD)


def split_words(text: str) -> list[str]:
    """The words of a text in any script, without letter case and HTML entities."""
    text = html.unescape(html.unescape(text[:MAX_CHARACTERS]))  # Also `&amp;amp;`.
    return _word_pattern().findall(unicodedata.normalize('NFKC', text).casefold())


def _terms(cells: tuple[Any, ...]) -> list[str]:
    terms = []
    for cell in cells:
        words = split_words(str(cell))
        terms += [*words, *map(' '.join, pairwise(words))]
    return terms


def _count_words(items: pd.DataFrame) -> Any:
    """A sparse matrix of items by the hashes of words."""
    from sklearn.feature_extraction.text import HashingVectorizer  # Slow to import.

    cells = items.filter(TEXT_COLUMNS).astype(object).fillna('').to_numpy()
    hasher = HashingVectorizer(
        analyzer=_terms, n_features=2**31 - 1, norm=None, alternate_sign=False
    )
    # The vectorizer refuses empty input, hence the extra row.
    return hasher.transform([*map(tuple, cells), ()])[: len(items)]


def _weigh(
    counts: Any, vocabulary: np.ndarray, idf: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`Words.word` and `Words.weight` for a matrix of counts."""
    at = vocabulary.searchsorted(counts.indices).clip(max=len(vocabulary) - 1)
    value = idf[np.where(vocabulary[at] == counts.indices, at, -1)]
    value = value * (1 + np.log(counts.data))
    sizes = np.diff(counts.indptr)
    row = np.arange(len(sizes)).repeat(sizes)
    order = np.lexsort((-value, row))
    place = np.arange(len(row)) - counts.indptr[row]
    kept = place < MAX_WORDS
    shape = (len(sizes), min(sizes.max(initial=1), MAX_WORDS))
    word, weight = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
    word[row[kept], place[kept]] = counts.indices[order[kept]]
    weight[row[kept], place[kept]] = value[order[kept]]
    return word, weight / np.linalg.norm(weight, axis=1, keepdims=True).clip(min=1e-9)
