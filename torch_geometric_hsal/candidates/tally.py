"""A running count of one user's history, by item, by series or by group."""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel

#: The columns of `Tally.table`: how often a label was taken, and in which slots.
COUNT, FIRST, LAST, BEFORE_LAST = range(4)

#: In `Tally.span`: its slots, and how many steps stayed with one label.
START, END, STAYS = range(3)


class Tally(NamedTuple):
    """`table` has a spare last row, which the label -1 reaches and nothing counts."""

    label: np.ndarray  # Of each item.
    table: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, label: np.ndarray) -> 'Tally':
        table = np.zeros((label.max(initial=-1) + 2, 4), np.int32)
        return cls(label, table, np.zeros(3, np.int64))


@inner_kernel
def move_to(tally: Tally, history: np.ndarray, start: int, end: int) -> None:
    """Makes it the tally of `history[start:end]`. Going on from the last is cheap."""
    table, span = tally.table, tally.span
    if start != span[START] or end < span[END]:
        clear(tally, history)
        span[START] = span[END] = start
    for slot in range(span[END], end):
        label = tally.label[history[slot]]
        if label >= 0:
            if table[label, COUNT] == 0:
                table[label, FIRST] = table[label, LAST] = slot
            table[label, BEFORE_LAST], table[label, LAST] = table[label, LAST], slot
            table[label, COUNT] += 1
            span[STAYS] += table[label, BEFORE_LAST] == slot - 1
    span[END] = end


@inner_kernel
def clear(tally: Tally, history: np.ndarray) -> None:
    """Empties it. A kernel ends with this, as the next may have other histories."""
    for slot in range(tally.span[START], tally.span[END]):
        tally.table[tally.label[history[slot]], COUNT] = 0
    tally.span[START] = tally.span[END] = tally.span[STAYS] = 0
