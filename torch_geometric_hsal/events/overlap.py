"""Finds the rows of a new export that a log has already. Both run oldest first."""

import numpy as np
import pandas as pd

from .._jit import kernel
from .timestamps import clock_unit

#: The `user` and `item` of some events, as indices, and maybe their `time`.
Columns = dict[str, np.ndarray]


def known_by_time(old: Columns, new: Columns) -> np.ndarray:
    """Marks the new rows that match an old one in user, item and time, one to one.

    Where both have a kind, it must be the same too.
    """
    near, both = _side_by_side(old, new)
    if len(near) == 0:
        return np.zeros(len(new['time']), bool)
    pairs, times = _pairs(both), both['time']
    event = pd.factorize(pd.factorize(pairs)[0] << 32 | pd.factorize(times)[0])[0]
    is_old = np.arange(len(event)) < len(near)
    if 'kind' not in old:
        return _paired(event, is_old, ~is_old)[len(near) :]
    kind = both['kind']
    has_kind, alike = kind >= 0, pd.factorize(event << 32 | kind + 1)[0]
    paired = _paired(alike, is_old & has_kind, ~is_old & has_kind)
    # A row without a kind matches any that is left, those with a kind first.
    for is_side in (is_old, ~is_old):
        left = ~paired
        paired |= _paired(event, left & is_side & has_kind, left & ~is_side & ~has_kind)
    left = ~paired & ~has_kind
    return (paired | _paired(event, left & is_old, left & ~is_old))[len(near) :]


def _side_by_side(old: Columns, new: Columns) -> tuple[np.ndarray, Columns]:
    """The old rows that new ones may repeat, and their columns with the new appended.

    Files are read to the second. So where one side has Unix times in whole seconds, the
    fractions of the other side are dropped.
    """
    start, ticks = 0, clock_unit(old.get('time'))
    if 'time' in old:
        first = new['time'][0]
        start = old['time'].searchsorted(first - first % ticks if ticks else first)
    near = start + np.flatnonzero(np.isin(old['user'][start:], new['user']))
    both = {k: np.append(old[k][near], new[k]) for k in old if k in new}
    if ticks:
        fraction = both['time'] % ticks
        if not (fraction[: len(near)].any() and fraction[len(near) :].any()):
            both['time'] -= fraction
    return near, both


def _paired(key: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Matches the rows of two masks one to one by key, and marks the matched ones."""
    paired = np.zeros(len(key), bool)
    for own, partners in ((one, other), (other, one)):
        num_before = pd.Series(key[own]).groupby(key[own]).cumcount().to_numpy()
        num_partners = np.bincount(key[partners], minlength=len(key))
        paired[own] = num_before < num_partners[key[own]]
    return paired


def known_by_order(old: Columns, new: Columns) -> np.ndarray:
    """Marks the new rows that repeat a stretch of the old ones, without times."""
    known = np.zeros(len(new['user']), dtype=bool)
    old_pairs, new_pairs = _pairs(old), _pairs(new)
    size, is_inside = _match(old_pairs, new_pairs)
    # One user may well repeat a few items, but hardly several in the same order.
    if is_inside and (new['user'] != new['user'][0]).any():
        return ~known
    known[:size] = True

    # An export that is sorted by user overlaps each user's history apart.
    users = np.setdiff1d(np.intersect1d(old['user'], new['user']), new['user'][:size])
    overlaps = [
        rows[: _own_overlap(old_pairs[history], new_pairs[rows])]
        for history, rows in zip(
            _rows_of(users, old['user']), _rows_of(users, new['user'])
        )
    ]
    sizes = np.array([len(rows) for rows in overlaps])
    is_by_user = np.count_nonzero(np.diff(new['user'])) + 1 == len(
        np.unique(new['user'])
    )
    # Single rows are no evidence: people do take an item twice in a row.
    if (sizes > 1).any() and (is_by_user or np.mean(sizes > 0) > 0.5):
        known[np.concatenate(overlaps)] = True
    return known


def corrected_ratings(old: Columns, known: Columns) -> np.ndarray:
    """The old ratings, overwritten by those of the `known` rows that repeat events.

    Without such a change, it returns `old`'s own array.
    """
    known = {k: x[~np.isnan(known['rating'])] for k, x in known.items()}
    if len(known['user']) == 0:
        return old['rating']
    near, both = _side_by_side(old, known)
    # Latest first: without times, an export overlaps the end of the log.
    row = np.append(near, np.full(len(known['user']), -1))[::-1]
    rows = pd.DataFrame({name: column[::-1] for name, column in both.items()})
    given, rating = rows['rating'].to_numpy(), old['rating']
    is_left = np.ones(len(rows), bool)
    # Among the events of one user, item and time, the most alike are matched first.
    for ignored in ([], ['rating'], ['kind'], ['rating', 'kind']):
        names = [name for name in rows if name not in ignored]
        key = rows.groupby(names, dropna=False, sort=False).ngroup().to_numpy()
        paired = np.flatnonzero(_paired(key, is_left & (row >= 0), is_left & (row < 0)))
        is_left[paired] = False
        paired = paired[key[paired].argsort(kind='stable')]
        to, source = paired[row[paired] >= 0], paired[row[paired] < 0]
        if (given[to] != given[source]).any():
            rating = rating.copy()
            rating[row[to]] = given[source]
        if not is_left[row < 0].any():
            break
    return rating


def not_among(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Marks the rows that `others` lacks, as a multiset difference."""
    both = pd.concat([rows, others], ignore_index=True)
    key = both.groupby(list(both), dropna=False, sort=False).ngroup().to_numpy()
    is_own = np.arange(len(both)) < len(rows)
    return ~_paired(key, is_own, ~is_own)[: len(rows)]


def _pairs(events: Columns) -> np.ndarray:
    return events['user'].astype(np.int64) << 32 | events['item']


def _rows_of(users: np.ndarray, user: np.ndarray) -> list[np.ndarray]:
    """The rows of each of `users`, which are sorted."""
    rows = np.flatnonzero(np.isin(user, users))
    rows = rows[user[rows].argsort(kind='stable')]
    return np.split(rows, user[rows].searchsorted(users))[1:]


def _own_overlap(old: np.ndarray, new: np.ndarray) -> int:
    is_older_export = np.array_equal(old[: len(new)], new)
    return len(new) if is_older_export else _match(old, new)[0]


@kernel
def _match(old: np.ndarray, new: np.ndarray) -> tuple[int, bool]:
    """The longest start of `new` that ends `old`, and whether `old` holds all of it.

    This is the search of Knuth, Morris and Pratt.
    """
    border = np.zeros(len(new) + 1, np.int64)
    for end in range(1, len(new)):
        size = border[end]
        while size > 0 and new[size] != new[end]:
            size = border[size]
        border[end + 1] = size + (new[size] == new[end])
    size, is_inside = 0, False
    for value in old:
        while size == len(new) or (size > 0 and new[size] != value):
            size = border[size]
        size += new[size] == value
        is_inside |= size == len(new)
    return size, is_inside
