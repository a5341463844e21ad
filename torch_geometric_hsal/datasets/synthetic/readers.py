"""Made-up readers, who take one item after another."""

import numpy as np
import pandas as pd

from ..._jit import kernel
from .catalogue import Works

START_TIME = 1_577_836_800  # 2020-01-01
TIME_SPAN = 4 * 365 * 24 * 3600
MIN_HISTORY = 5

RESUME_PROB = 0.25
# Where a reader looks for a new work; what is left over is the whole catalogue.
SAME_AUTHOR_PROB = 0.15
FIRST_TASTE_PROB = 0.5
SECOND_TASTE_PROB = 0.25
MAX_DRAWS = 20


def make_events(
    works: Works,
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
