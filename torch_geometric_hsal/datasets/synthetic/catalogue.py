"""A made-up catalogue. A *work* is a whole series or one standalone item."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MEAN_SERIES_SIZE = 5
WORKS_PER_AUTHOR = 3
POPULARITY_EXPONENT = 0.8

_SYLLABLES = [first + second for first in 'bdklmnrstv' for second in 'aeio']
_ENDINGS = ['dor', 'len', 'mar', 'nia', 'ric', 'ros', 'tan', 'vel', 'wyn', 'zar']
_ADJECTIVES = ['Amber', 'Broken', 'Burning', 'Distant', 'Drowned', 'Frozen', 'Glass']
_ADJECTIVES += ['Hidden', 'Hollow', 'Iron', 'Last', 'Lost', 'Silent', 'Winter']
_NOUNS = ['Bridge', 'Crown', 'Garden', 'Harbour', 'Heir', 'Lantern', 'Letter', 'Map']
_NOUNS += ['Orchard', 'Promise', 'River', 'Song', 'Thief', 'Tower', 'Voyage']
_SERIES_KINDS = ['Chronicles', 'Cycle', 'Files', 'Mysteries', 'Saga', 'Tales']


class Works(NamedTuple):
    """Works in order of genre, then author; their items in the same order."""

    size: np.ndarray
    author: np.ndarray
    genre: np.ndarray
    popularity: np.ndarray


def make_works(
    num_items: int, num_in_series: int, num_genres: int, rng: np.random.Generator
) -> Works:
    size = np.concatenate(
        [_series_sizes(num_in_series, rng), np.ones(num_items - num_in_series, int)]
    )
    rng.shuffle(size)
    author = np.cumsum(rng.random(len(size)) < 1 / WORKS_PER_AUTHOR, dtype=int)
    author -= author[0]
    num_authors = author[-1] + 1
    genre = author * min(num_genres, num_authors) // num_authors
    rank = rng.permutation(len(size)) + 1
    return Works(size, author, genre, rank**-POPULARITY_EXPONENT)


def make_items(works: Works, rng: np.random.Generator) -> pd.DataFrame:
    work = np.repeat(np.arange(len(works.size)), works.size)
    item = np.arange(len(work))
    position = item - (np.cumsum(works.size) - works.size)[work] + 1
    in_series = works.size[work] > 1

    def pick(words: list[str], count: int) -> np.ndarray:
        return rng.choice(np.array(words, dtype=object), count)

    num_authors, num_works = works.author[-1] + 1, len(works.size)
    author = _names(num_authors, rng) + ' ' + _names(num_authors, rng)
    series = (_names(num_works, rng) + ' ' + pick(_SERIES_KINDS, num_works))[work]
    title = 'The ' + pick(_ADJECTIVES, len(item)) + ' ' + pick(_NOUNS, len(item))
    title += ' of ' + _names(len(item), rng)
    suffix = ' (' + series + ', #' + position.astype(str).astype(object) + ')'
    return pd.DataFrame(
        {
            'item': item,
            'title': np.where(in_series, title + suffix, title),
            'group': author[works.author[work]],
            'series': np.where(in_series, series, np.array(None)),
            'position': np.where(in_series, position, np.nan),
            'genre': works.genre[work],
        }
    )


def _series_sizes(total: int, rng: np.random.Generator) -> np.ndarray:
    """Draws sizes of two or more that add up to ``total``."""
    if total == 0:
        return np.zeros(0, int)
    ends = np.cumsum(1 + rng.geometric(1 / (MEAN_SERIES_SIZE - 1), total // 2))
    return np.diff(ends[ends <= total - 2], prepend=0, append=total)


def _names(count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws distinct names, no longer than their number requires."""
    parts = [_SYLLABLES, _ENDINGS]
    while np.prod([len(part) for part in parts]) < count:
        parts.insert(0, _SYLLABLES)
    parts[0] = [syllable.capitalize() for syllable in parts[0]]
    shape = [len(part) for part in parts]
    codes = rng.choice(np.prod(shape), count, replace=False)
    names = np.full(count, '', dtype=object)
    for part, digits in zip(parts, np.unravel_index(codes, shape)):
        names += np.array(part, dtype=object)[digits]
    return names
