"""A batch of candidates as kernels see it, and the steps that the kernels share.

A *row* holds one target's candidates. A kernel calls `open_row` and `close_row` around
each target, and `finish` at its end.
"""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel, inner_kernel
from ..events.eligibility import is_eligible

#: The columns of `Tally.table`: a label's number of events, and the slots of its first,
#: last and second last event.
COUNT, FIRST, LAST, BEFORE_LAST = range(4)

#: The entries of `Tally.span`: the range of slots that is counted, and how many of its
#: events have the label of the event before.
START, END, STAYS = range(3)


class Tally(NamedTuple):
    """Running counts of one history's events by *label*: item, series or group.

    `table` has one row for each label, and an empty last one for the label -1.
    """

    label: np.ndarray  # Of each item.
    table: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, label: np.ndarray) -> 'Tally':
        table = np.zeros((label.max(initial=-1) + 2, 4), np.int32)
        return cls(label, table, np.zeros(3, np.int64))


@inner_kernel
def move_to(tally: Tally, history: np.ndarray, start: int, end: int) -> None:
    """Counts `history[start:end]`. A longer prefix of the last one costs little."""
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
    """Empties a tally. Every kernel must end with this, as tallies are shared."""
    for slot in range(tally.span[START], tally.span[END]):
        tally.table[tally.label[history[slot]], COUNT] = 0
    tally.span[START] = tally.span[END] = tally.span[STAYS] = 0


#: The value of a binary feature that is true.
YES = 4.0


def make_scratch(num_items: int) -> tuple[np.ndarray, Tally, np.ndarray, np.ndarray]:
    """The last four fields of `Rows`, which a thread reuses from batch to batch."""
    return (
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
    # Working memory.
    place: np.ndarray  # Of each item: 1 + its place in the open row, or 0.
    seen: Tally  # The open row's history, by item.
    listed: np.ndarray  # A buffer of items to choose from, and their weights.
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
def may_propose(rows: Rows, t: int, item: int) -> bool:
    """Whether the item is eligible for the target of the open row."""
    seen = rows.seen.table[item, COUNT] > 0
    return is_eligible(rows.release[item], rows.asked_at[t], seen, rows.exclude_seen)


@inner_kernel
def put(rows: Rows, t: int, item: int, kind: int, anchor: int) -> bool:
    """Appends a candidate, and returns false if the row has it already or is full."""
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
            if count < most and item[t, k] >= 0 and may_propose(rows, t, item[t, k]):
                count += put(rows, t, item[t, k], kind, anchor[t, k])
        close_row(rows, t)
    finish(rows)


#: How the user has dealt with a candidate's series or group: whether the last event has
#: it, how recently and how often any had, and how often the user stays with one.
LABEL_FEATURES = ('is_last', 'recency', 'count', 'stay_rate')


@inner_kernel
def describe_label(
    tally: Tally, label: int, out: np.ndarray, column: np.ndarray
) -> None:
    """Fills in one candidate's `LABEL_FEATURES`, for a label in the history."""
    span = tally.span
    ago = span[END] - 1 - tally.table[label, LAST]
    out[column[0]] = YES * (ago == 0)
    out[column[1]] = 64 / (1 + ago)
    out[column[2]] = tally.table[label, COUNT]
    out[column[3]] = 20 * span[STAYS] / (span[END] - span[START] + 4)


@bare_kernel
def keep_top(items: np.ndarray, weight: np.ndarray, size: int, k: int) -> int:
    """Moves the top `k` by weight of the first `size` items to the front, in place.

    Items of weight 0 are dropped, the order is kept, and of equal weights the first
    wins. Returns the number of items that were kept.
    """
    # Positive floats sort as their bits do. A binary search for the threshold among
    # those only has to count, which SIMD instructions do faster than a quickselect.
    bits = weight[:size].view(np.int32)
    low, high, above = 0, 0x7F800000, 0
    while high - low > 1 and above < k:
        threshold = np.int32((low + high) >> 1)
        count = np.int32(0)
        for at in range(len(bits)):
            count = np.int32(count + (bits[at] >= threshold))
        if count > k:
            low = int(threshold)
        else:
            high, above = int(threshold), int(count)
    kept, ties = 0, (k - above) * (low > 0)
    least = low if ties else high
    for at in range(size):
        if bits[at] >= least:
            ties -= bits[at] < high
            least = low if ties > 0 else high
            items[np.uint64(kept)], bits[np.uint64(kept)] = items[at], bits[at]
            kept += 1
    return kept
