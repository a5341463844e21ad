"""A user's place in each series that they follow, and the volume that comes next.

`recommend`, `up_next` and their reasons all read it from :func:`find_places`.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..._jit import bare_kernel, inner_kernel
from ...candidates.user_counts import first_users
from ...data import EventStore
from ...events.feedback import LIKING, NEUTRAL, PREDICTED
from ...events.histories import Histories
from ...events.index import ends_below, expand_ranges
from ...events.schema import ALWAYS_OUT
from .series_index import SeriesIndex, Volumes
from .support import step_of

#: A rating in the lowest quarter of the scale, like one star of five, closes a series.
#: After two stars, most of those who would have gone on still do.
LOW = 0.25
#: It takes this many users who went on in a series to tell how people take it.
MIN_USERS = 5
#: They take it in any order if a smaller share of their steps leads to the next volume.
IN_ORDER = 0.5
#: Those users are looked for in this many of the last events, which bounds the cost.
MAX_EVENTS = 2**18

#: The columns of `_follow`'s records, of which there is one for a history and a series.
#: `_LATEST` is the slot of its last event there. `_LAST` and `_FURTHEST` are volumes of
#: the main line, and `_AGAIN` is the one that a second run from the start has reached.
_ROW, _SERIES, _LATEST, _LAST, _FURTHEST, _AGAIN, _STEPS, _STEPS_IN_ORDER = range(8)
#: Three ways to go on, each with three columns: the next volume, the volume before it,
#: and the slot at which that was taken. The first two also have a special on the way.
_FROM_LAST, _FROM_FURTHEST, _FROM_AGAIN, _LAST_SLOT, _NUM_COLUMNS = 8, 12, 16, 19, 20


class Habits(NamedTuple):
    """What a log shows about its series.

    Attributes:
        is_any_order: A mask of the series that people take in any order.
        is_collection: A mask of those that are no series to a reader: they have many
            authors, and the log does not show that people take them in order.
        since: The time from which each volume has been out. Without a `release`, that
            is when it or a later volume had enough users, and infinite if it looks new.
        release: The earliest `release` of each volume's editions.
        low: A liking below this closes a series.
    """

    is_any_order: np.ndarray
    is_collection: np.ndarray
    since: np.ndarray
    release: np.ndarray
    low: float


class Places(NamedTuple):
    """An entry for each history and each series that it has begun, sorted by `row`.

    Attributes:
        row: The history's number.
        series: The series.
        volume: The volume that comes next, or -1 if there is none or it is closed.
        before: The volume that it follows.
        anchor: The item with which the user took that, or -1 if they disliked it.
        ago: How many events the user has had since the last one in the series.
        is_closed: Whether a low rating has closed the series.
        is_new: Whether the next volume came out after that last event.
        is_again: Whether the user has taken it, and is on a second run.
        is_hidden: Whether the network cannot tell that it is next. It reads a place as
            the last item taken, in that item's main series, so it misses a place that
            a box set gave, or one behind a special, in another series or a second run.
    """

    row: np.ndarray
    series: np.ndarray
    volume: np.ndarray
    before: np.ndarray
    anchor: np.ndarray
    ago: np.ndarray
    is_closed: np.ndarray
    is_new: np.ndarray
    is_again: np.ndarray
    is_hidden: np.ndarray

    def of_rows(self, rows: np.ndarray) -> 'Places':
        """The entries of some ascending rows, which are numbered from 0 again."""
        at = np.isin(self.row, rows)
        part = Places._make(x[at] for x in self)
        return part._replace(row=rows.searchsorted(part.row))

    def next_items(self, index: SeriesIndex) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of an entry and an edition of its next volume, latest series first."""
        entry = np.flatnonzero(self.volume >= 0)
        entry = entry[self.ago[entry].argsort(kind='stable')]
        start = index.editions.indptr[self.volume[entry]]
        count = index.editions.indptr[self.volume[entry] + 1] - start
        item = index.editions.indices[expand_ranges(start, count)]
        return entry.repeat(count), item.astype(np.int64)


def find_places(
    index: SeriesIndex, habits: Habits, histories: Histories, repeats: bool
) -> Places:
    """Where each history stands. With `repeats`, a volume may be next a second time.

    The next volume is the first of the main line that the user lacks, counted from the
    one last taken. If that is not out, it is a special that follows. A new volume after
    the furthest one comes before all that, and so does a second run.
    """
    store, volumes = histories.segment, index.volumes
    found = _records(volumes, store.taken, histories.start, histories.end)
    found = found[~habits.is_collection[found[:, _SERIES]]]
    row, series, latest = (found[:, x] for x in (_ROW, _SERIES, _LATEST))
    for column in (_FROM_LAST, _FROM_FURTHEST):
        main, special = found[:, column], found[:, column + 3]
        is_out = (main >= 0) & (habits.release[main] <= histories.asked_at[row])
        found[:, column] = np.where(is_out | (special < 0), main, special)

    def is_low(slot: np.ndarray, bound: float = habits.low) -> np.ndarray:
        if LIKING not in store.columns:
            return np.zeros(len(slot), bool)
        return store.columns[LIKING][store.index.row[slot]] < bound

    newest = found[:, _FROM_FURTHEST]
    time = store.columns['time'][store.index.row[latest]]
    since, release = habits.since[newest], habits.release[newest]
    is_new = (newest >= 0) & (since > time) & (release <= histories.asked_at[row])
    # Where a log begins, each volume is first taken soon after the one before.
    was_out = habits.since[found[:, _FROM_FURTHEST + 1]] <= time
    is_new &= was_out | (since == np.inf) | (release > ALWAYS_OUT)
    is_new &= ~is_low(found[:, _FROM_FURTHEST + 2])
    is_new &= ~volumes.is_special[newest] | (newest == found[:, _FROM_LAST])
    # To take the first volume once more is no run yet, unless nothing else is left.
    is_run = (found[:, _AGAIN] > volumes.first[series]) | (found[:, _FROM_LAST] < 0)
    is_again = is_run & (found[:, _FROM_AGAIN] >= 0) & ~is_new & repeats
    way = np.where(is_new, _FROM_FURTHEST, np.where(is_again, _FROM_AGAIN, _FROM_LAST))
    volume, before, slot = (found[np.arange(len(found)), way + x] for x in range(3))
    is_closed = is_low(slot) | (is_low(found[:, _LAST_SLOT]) & ~is_new)
    volume[is_closed] = -1

    ago = histories.end[row] - 1 - latest
    anchor = np.where(is_low(slot, NEUTRAL), -1, store.taken[slot])
    last = found[:, _LAST]
    is_hidden = (index.own[store.taken[latest]] != last) | ~index.is_own[volume]
    goes_on = (last == found[:, _FURTHEST]) & ~habits.is_any_order[series]
    is_hidden |= goes_on & (volume > before + 1)  # Specials lie between.
    is_hidden = is_again | (is_hidden & (volume == found[:, _FROM_LAST]))
    is_hidden &= (volume >= 0) & (before >= 0) & (anchor >= 0)
    masks = (is_closed, is_new, is_again, is_hidden)
    return Places(row, series, volume, before, anchor, ago, *masks)


#: The habits that were last asked of each store, with what they were asked for.
_HABITS: WeakKeyDictionary[EventStore, tuple[SeriesIndex, tuple[int, int], Habits]]
_HABITS = WeakKeyDictionary()


def habits_of(
    index: SeriesIndex, store: EventStore, limit: int, min_support: int
) -> Habits:
    """What the first `limit` events show. Limits of one step get the same result."""
    key, known = (int(step_of(np.array(limit))), min_support), _HABITS.get(store)
    if known is None or known[0] is not index or known[1] != key:
        known = _HABITS[store] = index, key, _measure(index, store, *key)
    return known[2]


def _measure(
    index: SeriesIndex, store: EventStore, limit: int, min_support: int
) -> Habits:
    events, taken = store.public, store.taken
    if events is not store.index:
        is_predicted = store.columns.get(PREDICTED, np.ones(len(store), bool))
        taken = np.where(is_predicted[events.row], events.item, -1)
    last = slice(max(limit - MAX_EVENTS, 0), limit)
    user = pd.unique(store.columns['user'][last]).astype(np.int64)
    end = ends_below(events.user_ptr, events.row, user, np.full_like(user, limit))
    found = _records(index.volumes, taken, events.user_ptr[user], end)
    found, size = found[found[:, _STEPS] > 0], len(index.names)
    num_users = np.bincount(found[:, _SERIES], minlength=size)
    share = found[:, _STEPS_IN_ORDER] / found[:, _STEPS]
    is_in_order = np.bincount(found[:, _SERIES], share, size) >= IN_ORDER * num_users
    is_known = num_users >= max(MIN_USERS, min_support)
    # Where most ratings are that low, as play counts are, they close nothing.
    liking = store.columns.get(LIKING, np.empty(0))[last]
    return Habits(
        is_known & ~is_in_order,
        index.has_many_authors & ~(is_known & is_in_order),
        *_out_since(index, store, limit, min_support),
        min(LOW, float(np.median(liking))) if len(liking) else LOW,
    )


def _out_since(
    index: SeriesIndex, store: EventStore, limit: int, min_support: int
) -> tuple[np.ndarray, np.ndarray]:
    """The fields `since` and `release` of :class:`Habits`."""
    volumes = index.volumes
    row = first_users(store.public, min_support)[1]
    time = np.full(len(row), np.inf)
    time[row < limit] = store.columns['time'][row[row < limit]]
    if min_support == 1:  # The one user may be the reader.
        row = first_users(store.public, 2)[1]
    start, item = index.editions.indptr[:-1], index.editions.indices
    time, row, release = (
        np.minimum.reduceat(x[item], start)
        for x in (time, row, store.catalogue.release)
    )
    of_main = pd.Series(np.where(volumes.is_special, np.inf, time))
    later = of_main[::-1].groupby(volumes.series[::-1]).cummin().to_numpy()[::-1]
    since = np.minimum(time, later)
    # In a thin log, an old volume may have no users either. A new one is the last of
    # its series, or follows one that has some.
    is_last = np.diff(volumes.series, append=-1) != 0
    has_users = pd.Series(row < limit).mask(volumes.is_special)
    follows = has_users.groupby(volumes.series).ffill()
    since[(since == np.inf) & ~is_last & ~follows.shift().eq(True).to_numpy()] = -np.inf
    return np.where(release > ALWAYS_OUT, release, since), release


def _records(
    volumes: Volumes, taken: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    num_series = len(volumes.first)
    record, slot = np.full(num_series, -1), np.empty(len(volumes.series), np.int64)
    spans, size = (taken, start, end), int((end - start).clip(max=num_series).sum())
    while True:  # Items that are in several series may need more room.
        out = np.empty((size, _NUM_COLUMNS), np.int64)
        seen_by = np.full(len(slot), -1)
        if (count := _follow(volumes, *spans, record, seen_by, slot, out)) >= 0:
            return out[:count]
        size, record[:] = 2 * size, -1


@bare_kernel
def _follow(
    volumes: Volumes,
    taken: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    record: np.ndarray,
    seen_by: np.ndarray,
    slot_of: np.ndarray,
    out: np.ndarray,
) -> int:
    """Goes through the histories. Returns the number of records, or -1 if too many.

    `record` has each series' row of `out`. `seen_by` has the last history that took
    each volume, and `slot_of` where it last did.
    """
    size = 0
    for t in range(len(start)):
        first = size
        for slot in range(start[t], end[t]):
            item = taken[slot]
            if item < 0:
                continue
            for at in range(volumes.held_ptr[item], volumes.held_ptr[item + 1]):
                volume = volumes.held[at]
                series = volumes.series[volume]
                if record[series] < first:
                    if size == len(out):
                        return -1
                    out[size, :] = -1
                    out[size, _ROW], out[size, _SERIES] = t, series
                    out[size, _STEPS] = out[size, _STEPS_IN_ORDER] = 0
                    record[series], size = size, size + 1
                own = out[record[series]]
                if not volumes.is_special[volume]:
                    earlier = taken[slot_of[volume]] if seen_by[volume] == t else -1
                    _move(volumes, own, volume, slot, earlier >= 0, earlier == item)
                own[_LATEST], seen_by[volume], slot_of[volume] = slot, t, slot

        for own in out[first:size]:
            _look_ahead(volumes, own, own[_LAST], _FROM_LAST, seen_by, slot_of)
            _look_ahead(volumes, own, own[_FURTHEST], _FROM_FURTHEST, seen_by, slot_of)
            own[_LAST_SLOT] = slot_of[own[_LAST]] if own[_LAST] >= 0 else own[_LATEST]
            again = own[_AGAIN]
            if 0 <= again < own[_FURTHEST]:
                volume = again + 1
                while volumes.is_special[volume]:
                    volume += 1
                if seen_by[volume] == t:
                    own[_FROM_AGAIN], own[_FROM_AGAIN + 1] = volume, again
                    own[_FROM_AGAIN + 2] = slot_of[again]
    return size


@inner_kernel
def _move(
    volumes: Volumes,
    own: np.ndarray,
    volume: int,
    slot: int,
    is_repeat: bool,
    is_same: bool,
) -> None:
    """Notes an event with a volume of the main line.

    Only the same item begins a second run: people also buy boxes of what they know.
    """
    if not is_repeat:
        own[_AGAIN] = -1
        if own[_LAST] >= 0 and own[_LATEST] != slot:  # A box set is one step.
            after = own[_LAST] + 1
            while after < volume and volumes.is_special[after]:
                after += 1
            own[_STEPS] += 1
            own[_STEPS_IN_ORDER] += after == volume
    elif (is_same and volume == volumes.first[own[_SERIES]]) or 0 <= own[
        _AGAIN
    ] < volume:
        own[_AGAIN] = volume
    own[_LAST], own[_FURTHEST] = volume, max(volume, own[_FURTHEST])


@inner_kernel
def _look_ahead(
    volumes: Volumes,
    own: np.ndarray,
    before: int,
    column: int,
    seen_by: np.ndarray,
    slot_of: np.ndarray,
) -> None:
    """Fills the columns of one way to go on from the volume `before`, if any."""
    series, found, special = own[_SERIES], -1, -1
    for volume in range(
        max(before + 1, volumes.series_ptr[series]), volumes.series_ptr[series + 1]
    ):
        if seen_by[volume] == own[_ROW]:
            special = -1
            before = before if volumes.is_special[volume] else volume
        elif not volumes.is_special[volume]:
            found = volume
            break
        elif special < 0:
            special = volume
    own[column], own[column + 1], own[column + 3] = found, before, special
    own[column + 2] = slot_of[before] if before >= 0 else own[_LATEST]
