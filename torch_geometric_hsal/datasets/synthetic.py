"""A generated log of readers and books. A *work* is a series or one standalone item."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from torch_geometric.data import HeteroData, InMemoryDataset

from .._jit import kernel
from ..data import build_graph

EVENTS_PER_USER = 30
MEAN_SERIES_SIZE = 5
WORKS_PER_AUTHOR = 3
POPULARITY_EXPONENT = 0.8
START_TIME = 1_577_836_800  # 2020-01-01
TIME_SPAN = 4 * 365 * 24 * 3600
MIN_HISTORY = 5

RESUME_PROB = 0.25
# Where a reader looks for a new work; what is left over is the whole catalogue.
SAME_AUTHOR_PROB = 0.15
FIRST_TASTE_PROB = 0.5
SECOND_TASTE_PROB = 0.25
MAX_DRAWS = 20

_SYLLABLES = [first + second for first in 'bdklmnrstv' for second in 'aeio']
_ENDINGS = ['dor', 'len', 'mar', 'nia', 'ric', 'ros', 'tan', 'vel', 'wyn', 'zar']
_ADJECTIVES = ['Amber', 'Broken', 'Burning', 'Distant', 'Drowned', 'Frozen', 'Glass']
_ADJECTIVES += ['Hidden', 'Hollow', 'Iron', 'Last', 'Lost', 'Silent', 'Winter']
_NOUNS = ['Bridge', 'Crown', 'Garden', 'Harbour', 'Heir', 'Lantern', 'Letter', 'Map']
_NOUNS += ['Orchard', 'Promise', 'River', 'Song', 'Thief', 'Tower', 'Voyage']
_SERIES_KINDS = ['Chronicles', 'Cycle', 'Files', 'Mysteries', 'Saga', 'Tales']


class SyntheticSeries(InMemoryDataset):
    """A seeded, synthetic log of readers and books, generated in memory.

    Readers have two favourite genres, prefer popular works and return to
    authors. They take a series in order from its first volume, and may put it
    aside for other books or drop it.

    Args:
        num_users: The number of users. (default: :obj:`500`)
        num_items: The number of items. (default: :obj:`600`)
        num_events: The number of events. :obj:`None` is 30 a user, or a third of the
            catalogue a user if that is less. (default: :obj:`None`)
        regime: Whether half of the items are in series (``'mixed'``), all of them
            (``'series'``) or none (``'standalone'``). (default: :obj:`'mixed'`)
        seed: One seed gives one data set. (default: :obj:`0`)
        stay_prob: The chance that a reader goes straight on to the next volume,
            where there is one. (default: :obj:`0.6`)
        drop_prob: The chance that a reader who does not go on gives the series up.
            (default: :obj:`0.4`)
        repeat_prob: The chance that an event repeats one of its user's earlier ones.
            (default: :obj:`0.0`)
        num_genres: The number of genres. (default: :obj:`12`)
        transform: Changes the graph at every access. (default: :obj:`None`)

    Attributes:
        events: The columns ``user``, ``item`` and ``time``, in order of time.
        items: The columns ``item``, ``title``, ``group`` (the author), ``series``,
            ``position`` and ``genre``.
        ids: The maps between the tables' ids and the graph's indices.

    Example:
        >>> dataset = SyntheticSeries(num_users=100, num_items=200, regime='series')
        >>> data = dataset[0]
        >>> data['user', 'interacts', 'item'].num_edges
        3000
    """

    def __init__(
        self,
        num_users: int = 500,
        num_items: int = 600,
        num_events: int | None = None,
        *,
        regime: Literal['mixed', 'series', 'standalone'] = 'mixed',
        seed: int = 0,
        stay_prob: float = 0.6,
        drop_prob: float = 0.4,
        repeat_prob: float = 0.0,
        num_genres: int = 12,
        transform: Callable[[HeteroData], HeteroData] | None = None,
    ) -> None:
        _check_count('num_users', num_users, 1)
        _check_count('num_items', num_items, 4)
        _check_count('num_genres', num_genres, 1)
        _check_count('seed', seed, 0)
        _check_chance('stay_prob', stay_prob)
        _check_chance('drop_prob', drop_prob)
        _check_chance('repeat_prob', repeat_prob)
        if num_events is None:
            num_events = num_users * min(EVENTS_PER_USER, num_items // 3)
        _check_count('num_events', num_events, num_users)
        if num_events > num_users * num_items:
            raise ValueError(
                f'num_events must be at most num_users * num_items '
                f'({num_users * num_items}), not {num_events}'
            )
        num_in_series = {'mixed': num_items // 2, 'series': num_items, 'standalone': 0}
        if regime not in num_in_series:
            raise ValueError(
                f'regime must be one of {list(num_in_series)}, not {regime!r}'
            )

        super().__init__(transform=transform)
        rng = np.random.default_rng(seed)
        works = _make_works(num_items, num_in_series[regime], num_genres, rng)
        self.items = _make_items(works, rng)
        self.events = _make_events(
            works, num_users, num_events, stay_prob, drop_prob, repeat_prob, rng
        )
        self.data, self.ids = build_graph(self.events, self.items)


def _check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f'{name} must be an integer from {least} up, not {value!r}')


def _check_chance(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f'{name} must be between 0 and 1, not {value!r}')


class _Works(NamedTuple):
    """Works in order of genre, then author; their items in the same order."""

    size: np.ndarray
    author: np.ndarray
    genre: np.ndarray
    popularity: np.ndarray


def _make_works(
    num_items: int, num_in_series: int, num_genres: int, rng: np.random.Generator
) -> _Works:
    size = np.concatenate(
        [_series_sizes(num_in_series, rng), np.ones(num_items - num_in_series, int)]
    )
    rng.shuffle(size)
    author = np.cumsum(rng.random(len(size)) < 1 / WORKS_PER_AUTHOR, dtype=int)
    author -= author[0]
    num_authors = author[-1] + 1
    genre = author * min(num_genres, num_authors) // num_authors
    rank = rng.permutation(len(size)) + 1
    return _Works(size, author, genre, rank**-POPULARITY_EXPONENT)


def _make_items(works: _Works, rng: np.random.Generator) -> pd.DataFrame:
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


def _make_events(
    works: _Works,
    num_users: int,
    num_events: int,
    stay_prob: float,
    drop_prob: float,
    repeat_prob: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    lengths = _history_lengths(num_users, num_events, works.size.sum(), rng)
    item = _take_items(
        lengths,
        tastes=rng.choice(works.genre, (num_users, 2)),
        item_ptr=np.append(0, np.cumsum(works.size)),
        author=works.author,
        author_ptr=np.append(0, np.cumsum(np.bincount(works.author))),
        genre_ptr=np.append(0, np.cumsum(np.bincount(works.genre))),
        mass=np.append(0, np.cumsum(works.popularity)),
        stay_prob=float(stay_prob),
        drop_prob=float(drop_prob),
        repeat_prob=float(repeat_prob),
        seed=int(rng.integers(2**32)),
    )
    user = np.repeat(np.arange(num_users), lengths)
    time = _times(user, lengths, rng)
    order = np.argsort(time, kind='stable')
    return pd.DataFrame({'user': user[order], 'item': item[order], 'time': time[order]})


def _history_lengths(
    num_users: int, num_events: int, longest: int, rng: np.random.Generator
) -> np.ndarray:
    lengths = np.full(num_users, min(MIN_HISTORY, num_events // num_users))
    appetite = rng.lognormal(sigma=0.7, size=num_users)
    while missing := num_events - lengths.sum():
        appetite[lengths == longest] = 0
        lengths += rng.multinomial(missing, appetite / appetite.sum())
        lengths = np.minimum(lengths, longest)
    return lengths


def _times(
    user: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Spreads each history from the day its user joins to the end of the log."""
    joined = rng.uniform(0, 0.7, len(lengths))
    first = np.cumsum(lengths) - lengths
    gaps = rng.exponential(size=len(user))
    total = np.add.reduceat(gaps, first) + rng.exponential(size=len(lengths))
    elapsed = np.cumsum(gaps)
    elapsed -= (elapsed[first] - gaps[first])[user]
    share = joined[user] + elapsed * ((1 - joined) / total)[user]
    return START_TIME + (share * TIME_SPAN).astype(np.int64)


@kernel
def _take_items(
    lengths: np.ndarray,
    tastes: np.ndarray,
    item_ptr: np.ndarray,
    author: np.ndarray,
    author_ptr: np.ndarray,
    genre_ptr: np.ndarray,
    mass: np.ndarray,
    stay_prob: float,
    drop_prob: float,
    repeat_prob: float,
    seed: int,
) -> np.ndarray:
    """Returns every user's items in order, one user after the other."""
    np.random.seed(seed)
    num_works = len(author)
    items = np.empty(lengths.sum(), np.int64)
    # A work's progress holds only for its last reader, so nothing is ever cleared.
    reader = np.full(num_works, -1)
    upcoming = np.empty(num_works, np.int64)
    shelf = np.empty(lengths.max(), np.int64)

    start = 0
    for user in range(len(lengths)):
        work, shelved = -1, 0
        cursor = int(np.random.random() * num_works)
        for event in range(start, start + lengths[user]):
            if event > start and np.random.random() < repeat_prob:
                items[event] = items[start + int(np.random.random() * (event - start))]
                continue

            previous = work
            is_open = work >= 0 and upcoming[work] < item_ptr[work + 1]
            if not (is_open and np.random.random() < stay_prob):
                work = -1
                if shelved > 0 and np.random.random() < RESUME_PROB:
                    slot = int(np.random.random() * shelved)
                    work = shelf[slot]
                    shelved -= 1
                    shelf[slot] = shelf[shelved]
                else:
                    for _ in range(MAX_DRAWS):
                        drawn = _draw_work(
                            previous, tastes[user], author, author_ptr, genre_ptr, mass
                        )
                        if reader[drawn] != user:
                            work = drawn
                            break
                # Someone who has tried nearly everything takes whatever is left.
                while work < 0 or (
                    reader[work] == user and upcoming[work] == item_ptr[work + 1]
                ):
                    work = cursor = (cursor + 1) % num_works
                if is_open and np.random.random() >= drop_prob:
                    shelf[shelved] = previous
                    shelved += 1

            if reader[work] != user:
                reader[work] = user
                upcoming[work] = item_ptr[work]
            items[event] = upcoming[work]
            upcoming[work] += 1
        start += lengths[user]
    return items


@kernel
def _draw_work(
    previous: int,
    tastes: np.ndarray,
    author: np.ndarray,
    author_ptr: np.ndarray,
    genre_ptr: np.ndarray,
    mass: np.ndarray,
) -> int:
    """Picks a stretch of the catalogue, then a work in it by popularity."""
    choice = np.random.random()
    if choice < FIRST_TASTE_PROB + SECOND_TASTE_PROB:
        genre = tastes[0] if choice < FIRST_TASTE_PROB else tastes[1]
        low, high = genre_ptr[genre], genre_ptr[genre + 1]
    elif previous >= 0 and choice >= 1 - SAME_AUTHOR_PROB:
        low, high = author_ptr[author[previous]], author_ptr[author[previous] + 1]
    else:
        low, high = 0, len(author)

    point = mass[low] + np.random.random() * (mass[high] - mass[low])
    return low + int(np.searchsorted(mass[low + 1 : high], point))
