"""A batch of candidates as kernels see it, and the steps that all of them take.

A kernel calls `open_row` and `close_row` around each target, and `finish` at its end.
"""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel, inner_kernel
from ..events.eligibility import is_eligible
from .tally import COUNT, Tally, clear, move_to

#: The value of a feature that says yes.
YES = 4.0


class Scratch(NamedTuple):
    """One thread's working memory, with an entry for each item."""

    place: np.ndarray  # 1 + its place among the open row's candidates, or 0.
    seen: Tally  # Of the open row's history.
    listed: np.ndarray  # Spare room, as is the next.
    weight: np.ndarray

    @classmethod
    def empty(cls, num_items: int) -> 'Scratch':
        return cls(
            np.zeros(num_items, np.int32),
            Tally.of(np.append(np.arange(num_items), -1)),
            np.zeros(2 * num_items + 1, np.uint32),
            np.zeros(num_items + 1, np.float32),
        )


class Rows(NamedTuple):
    """Target `t` has the items `history[start[t]:end[t]]`, and `size[t]` candidates."""

    history: np.ndarray
    taken: np.ndarray  # The same, with -1 where an event leaves its item unseen.
    start: np.ndarray
    end: np.ndarray
    asked_at: np.ndarray
    release: np.ndarray
    exclude_seen: bool
    size: np.ndarray
    # The fields of `Candidates`.
    item: np.ndarray
    features: np.ndarray
    kind: np.ndarray
    anchor: np.ndarray
    # The fields of `Scratch`.
    place: np.ndarray
    seen: Tally
    listed: np.ndarray
    weight: np.ndarray


@inner_kernel
def open_row(rows: Rows, t: int) -> None:
    move_to(rows.seen, rows.taken, rows.start[t], rows.end[t])
    for at in range(rows.size[t]):
        rows.place[rows.item[t, at]] = at + 1


@inner_kernel
def close_row(rows: Rows, t: int) -> None:
    for at in range(rows.size[t]):
        rows.place[rows.item[t, at]] = 0


@inner_kernel
def finish(rows: Rows) -> None:
    clear(rows.seen, rows.taken)


@inner_kernel
def is_on_offer(rows: Rows, t: int, item: int) -> bool:
    seen = rows.seen.table[item, COUNT] > 0
    return is_eligible(rows.release[item], rows.asked_at[t], seen, rows.exclude_seen)


@inner_kernel
def put(rows: Rows, t: int, item: int, kind: int, anchor: int) -> bool:
    """Appends a candidate if it is new and has room, and tells whether it did."""
    at = rows.size[t]
    if rows.place[item] or at == rows.item.shape[1]:
        return False
    rows.item[t, at], rows.kind[t, at], rows.anchor[t, at] = item, kind, anchor
    rows.place[item] = rows.size[t] = at + 1
    return True


@bare_kernel
def offer_all(
    rows: Rows, item: np.ndarray, anchor: np.ndarray, kind: int, most: int
) -> None:
    """The kernel of `CandidateBatch.offer`."""
    for t in range(len(item)):
        open_row(rows, t)
        count = 0
        for k in range(item.shape[1]):
            if count < most and item[t, k] >= 0 and is_on_offer(rows, t, item[t, k]):
                count += put(rows, t, item[t, k], kind, anchor[t, k])
        close_row(rows, t)
    finish(rows)
