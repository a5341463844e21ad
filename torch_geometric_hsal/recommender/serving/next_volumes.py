"""Gives next volumes their rank where the network overlooks them, and their reason."""

import numpy as np

from ...events.eligibility import blocked_items
from ...events.histories import Histories
from .places import Places
from .reasons import Reasons, first_that_holds, worded
from .series_index import SeriesIndex
from .snapshot import ItemViews

#: A next volume that the network overlooks is first straight after an event in its
#: series, and sinks by this many ranks with each event since.
RANKS_PER_EVENT = 5


def eligible_next(
    index: SeriesIndex, places: Places, histories: Histories
) -> tuple[np.ndarray, np.ndarray]:
    """Those of :meth:`Places.next_items` that are released and not withdrawn."""
    entry, item = places.next_items(index)
    pool, column = np.unique(item, return_inverse=True)
    is_blocked = blocked_items(histories, False, pool)[places.row[entry], column]
    return entry[~is_blocked], item[~is_blocked]


def lift(
    score: np.ndarray, places: Places, entry: np.ndarray, item: np.ndarray
) -> None:
    """Raises the `[T, num_items]` scores of some next volumes to their due rank."""
    # Most readers of an item in several series go on in the one that the network sees.
    event = places.row << 32 | places.ago
    has_rival = np.isin(event[entry], event[(places.volume >= 0) & ~places.is_hidden])
    row, ago = (
        places.row[entry],
        places.ago[entry] + (has_rival & places.is_hidden[entry]),
    )
    for t in np.unique(row):
        own, at = score[t], np.flatnonzero(row == t)
        at = at[(-own[item[at]]).argsort(kind='stable')]
        ranked = np.sort(own[own > -np.inf])[::-1]
        rank = np.minimum(RANKS_PER_EVENT * ago[at], len(ranked) - 1)
        # The margins keep the model's order among them, such as between two editions.
        floor = (ranked[rank] if len(ranked) else 0) + 1e-3 / np.arange(1, len(at) + 1)
        np.maximum.at(own, item[at], floor)


def explain_next(
    items: ItemViews,
    places: Places,
    row: np.ndarray,
    item: np.ndarray,
    reasons: Reasons,
) -> None:
    """Overwrites the `reasons` of those lines that are their user's next volume."""
    entry, volume = places.next_items(items.series)
    # Of several series that lead to an item, the one last taken from stays.
    entries = dict(
        zip((places.row[entry] << 32 | volume)[::-1].tolist(), entry[::-1].tolist())
    )
    found = np.array([entries.get(x, -1) for x in (row << 32 | item).tolist()], int)
    if len(at := np.flatnonzero(found >= 0)):
        for column, own in zip(
            reasons, next_reasons(items, places, found[at], item[at])
        ):
            column[at] = own


def next_reasons(
    items: ItemViews,
    places: Places,
    entry: np.ndarray,
    item: np.ndarray,
) -> Reasons:
    """The reason of each `item`, which is the next volume of an `entry` of `places`."""
    index = items.series
    volumes, volume, before = index.volumes, places.volume[entry], places.before[entry]
    anchor, names = places.anchor[entry], index.names[places.series[entry]]
    number = volumes.number[volume]
    # Someone who has only taken a special has no place yet, and may be sent back.
    reached = np.where(
        before < 0, items.cells['position'][anchor], volumes.number[before]
    )
    kinds = {'continues_series': anchor < 0, 'earlier_in_series': reached > number}
    kind = first_that_holds(kinds, 'next_in_series')
    reasons = worded(items, kind, item, anchor, names)
    first, last = (
        np.floor(reached).clip(0) + 1,
        np.floor(number) - ~volumes.is_special[volume],
    )
    # Higher numbers are years or dates, of which most have no volume.
    for k in np.flatnonzero((first <= last) & (last < 999) & (anchor >= 0)):
        upto = f' to #{last[k]:.0f}' if first[k] < last[k] else ''
        reasons.text[k] += f' (the catalogue lacks #{first[k]:.0f}{upto})'
    return reasons
