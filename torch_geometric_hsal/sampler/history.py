"""A running tally of one user's history: of each item, series and group."""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel
from ..data.index import Catalogue, Log

#: The columns of a tally: how often it was taken, and in which slots.
COUNT, FIRST, LAST, BEFORE_LAST = range(4)

#: In `History.span`: its slots, and how many steps stayed in a series or group.
START, END, SERIES_STAYS, GROUP_STAYS = range(4)


class History(NamedTuple):
    """Series and groups have a spare last row, which -1 reaches and nothing writes."""

    item: np.ndarray
    series: np.ndarray
    group: np.ndarray
    span: np.ndarray

    @classmethod
    def empty(cls, items: Catalogue) -> 'History':
        sizes = (len(items.series), items.series.max() + 2, items.group.max() + 2)
        item, series, group = (np.zeros((size, 4), np.int32) for size in sizes)
        return cls(item, series, group, np.array([-1, -1, 0, 0]))


@inner_kernel
def move_to(history: History, log: Log, items: Catalogue, start: int, end: int) -> None:
    """Makes it the tally of the slots `start` to `end - 1`. Going on is cheap."""
    span = history.span
    if start != span[START] or end < span[END]:
        for item in log.item[span[START] : span[END]]:
            history.item[item, COUNT] = 0
            history.series[items.series[item], COUNT] = 0
            history.group[items.group[item], COUNT] = 0
        span[:2], span[2:] = start, 0
    for slot in range(span[END], end):
        item = log.item[slot]
        _note(history.item, item, slot)
        span[SERIES_STAYS] += _note(history.series, items.series[item], slot)
        span[GROUP_STAYS] += _note(history.group, items.group[item], slot)
    span[END] = end


@inner_kernel
def _note(tally: np.ndarray, row: int, slot: int) -> bool:
    """Counts an event, and tells whether the one before was in the same row."""
    if row < 0:
        return False
    is_new = tally[row, COUNT] == 0
    if is_new:
        tally[row, FIRST] = tally[row, LAST] = slot
    tally[row, BEFORE_LAST], tally[row, LAST] = tally[row, LAST], slot
    tally[row, COUNT] += 1
    return tally[row, BEFORE_LAST] == slot - 1
