import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.events.overlap import _match

NO_EVENTS = {'user': [], 'item': []}
ONE_EVENT = {'user': 'a', 'item': 'x', 'time': 1}


def table(rows):
    return pd.DataFrame(rows, columns=['user', 'item', 'time'][: len(rows[0])])


def rows_of(log):
    columns = [
        log.user_ids.to_raw(log.columns['user']),
        log.item_ids.to_raw(log.columns['item']),
    ]
    return list(zip(*columns, *([] if log.time is None else [log.time])))


def appended(old, *exports):
    log = EventLog.of(table(old)).oldest_first()
    for export in exports:
        log = log.append(table(export))
    return rows_of(log)


DAYS = st.lists(
    st.tuples(st.sampled_from('ab'), st.sampled_from('xyz'), st.integers(0, 5)),
    min_size=1,
    max_size=30,
)


@given(DAYS, DAYS)
def test_a_timed_row_is_new_unless_an_old_one_pairs_off_with_it(old, new):
    unpaired, expected = list(old), list(old)
    for row in new:
        unpaired.remove(row) if row in unpaired else expected.append(row)
    assert appended(old, new) == sorted(expected, key=lambda row: row[2])


@given(DAYS, st.data())
def test_exports_that_overlap_by_whole_days_give_the_whole_log(rows, data):
    rows = sorted(rows, key=lambda row: row[2])
    cut = data.draw(st.integers(1, len(rows)))
    export = [row for row in rows if row[2] >= rows[cut - 1][2]]
    assert appended(rows[:cut], export, export) == rows


@pytest.mark.parametrize(
    ('old', 'new', 'added'),
    [
        (['view', 'buy'], [None, None, None], 1),
        (['view', None], ['buy', 'view'], 0),
        (['view', None], [None, 'buy'], 0),
        (['view', None], [None, None], 0),
        (['view', 'view'], ['buy', None], 1),
    ],
)
def test_a_row_without_a_kind_pairs_off_with_one_of_any(old, new, added):
    old, new = (pd.DataFrame({'kind': x}).assign(**ONE_EVENT) for x in (old, new))
    log = EventLog.of(old, feedback=['kind'])
    assert len(log.append(new)) == len(old) + added
    assert len(log.append(old.drop(columns='kind'))) == len(old)


def test_fractions_of_a_second_tell_events_apart():
    old, new = [('a', 'x', 1), ('a', 'y', 2)], [('a', 'x', 1.0), ('a', 'x', 1.5)]
    assert appended(old, new) == [('a', 'x', 1), ('a', 'x', 1.5), ('a', 'y', 2)]


@pytest.mark.parametrize(
    'old, new, added',
    [
        ('ax by ay', 'by ay bz', 'bz'),  # It overlaps the end,
        ('ax by ay', 'ay bz', 'bz'),  # by one row,
        ('ax by ay', 'ax by ay ax', 'ax'),  # or all of it.
        ('ax by ay bz', 'by ay', ''),  # An older export.
        ('ax ay bx', 'ax ay az bx by cx', 'az by cx'),  # Sorted by user:
        ('aw ax ay bx by cx', 'ax ay az by bz cy', 'az bz cy'),  # a window,
        ('ax ay bx az by', 'ax ay bx', ''),  # and an older one.
        ('ax ay az bx', 'ax', 'ax'),  # True repeats: of an item,
        ('ax bx', 'ax', 'ax'),  # of a user's last one,
        ('aw ax ay az bx', 'ax ay', 'ax ay'),  # of several,
        ('ax by', 'by by ax ax', 'by ax ax'),  # and beside an overlap.
    ],
)
def test_exports_without_times(old, new, added):
    old, new, added = ([tuple(x) for x in text.split()] for text in (old, new, added))
    assert appended(old, new) == old + added
    assert appended(old, new, new) == old + added


@pytest.mark.parametrize('by_user', [False, True])
@pytest.mark.parametrize('start', [0, 1500, 1900])
def test_a_long_log_without_times_is_put_together_again(by_user, start):
    rng = np.random.default_rng(0)
    user, item = rng.integers(50, size=2500), rng.integers(100, size=2500)
    # Nobody takes an item twice in a row: at the seam, that looks like an overlap.
    item = 2 * item + pd.Series(user).groupby(user).cumcount() % 2
    rows = list(zip(user, item))

    def in_order(rows):
        return sorted(rows, key=lambda row: row[0]) if by_user else rows

    found = appended(in_order(rows[:2000]), in_order(rows[start:]))
    assert in_order(found) == in_order(rows)


BITS = st.lists(st.integers(0, 1), min_size=1, max_size=12)


@given(BITS, BITS)
def test_match_is_a_plain_search(old, new):
    size = max(n for n in range(len(new) + 1) if n == 0 or old[-n:] == new[:n])
    is_inside = any(old[at : at + len(new)] == new for at in range(len(old)))
    assert _match(np.array(old), np.array(new)) == (size, is_inside)


@pytest.mark.parametrize(
    'old, new',
    [
        (['b', 'c'], ['a', 'c']),
        ([2, 3], ['guest', 3]),
        ([-1, 2**62 + 1], [2**63 + 1, 2**63 + 2]),
        ([2**62, 2**62 + 1], [0.5, 1.5]),
        ([(1, 2), (1, 3)], [(0, 'a'), (1, 2)]),
    ],
)
def test_ids_keep_their_indices_and_their_values(old, new):
    log = EventLog.of({'user': old, 'item': old, 'time': [0, 1]})
    log = log.append({'user': new, 'item': new, 'time': [2, 3]})
    assert [log.columns[x].tolist()[:2] for x in ('user', 'item')] == [[0, 1]] * 2
    assert rows_of(log) == [(x, x, time) for time, x in enumerate(old + new)]
    assert len(log.items) == len(log.item_ids) == len({*old, *new})


@pytest.mark.parametrize('has_times', [True, False])
@pytest.mark.parametrize(
    ('old', 'new', 'expected'),
    [
        ([1], [5], [5]),
        ([2], [None], [2]),
        ([3, 5], [5], [3, 5]),
        ([3, 5], [3, 1], [3, 1]),
        ([3], [1, 2], [1, 2]),
    ],
)
def test_a_known_row_corrects_its_rating(old, new, expected, has_times):
    event = ONE_EVENT if has_times else {'user': 'a', 'item': 'x'}
    old, new = (pd.DataFrame({'rating': x}).assign(**event) for x in (old, new))
    first = EventLog.of(old, feedback=['rating'])
    log = first.append(new)
    assert sorted(log.columns['rating']) == sorted(expected)
    np.testing.assert_array_equal(first.columns['rating'], old['rating'])


def test_a_rating_corrects_the_event_of_its_kind():
    old = pd.DataFrame({'kind': ['view', 'buy'], 'rating': [5, 3]}).assign(**ONE_EVENT)
    log = EventLog.of(old, feedback=['rating', 'kind'])
    assert log.append(old[1:].assign(rating=5)).columns['rating'].tolist() == [5, 5]


def test_times_cannot_join_a_log_without_them():
    with pytest.raises(ValueError, match='the log has none'):
        appended([('a', 'x')], [('a', 'y', 1)])


def test_a_row_replaces_only_the_columns_of_its_table():
    first = EventLog.of(
        table([('a', 'x', 0)]),
        {
            'item': ['x', 'y'],
            'series': ['S', 'S'],
            'position': [1, 2],
            'title': [*'XY'],
        },
    )
    log = first.append(NO_EVENTS, {'item': ['z', 'x'], 'title': ['Z', 'Ex']})
    log = log.append(NO_EVENTS, {'item': ['y'], 'series': [None], 'position': [None]})
    log = log.append(NO_EVENTS, {'item': ['z'], 'group': ['G'], 'release': [9]})
    assert log.items.astype(object).fillna('').to_dict('list') == {
        'series': ['S', '', ''],
        'position': [1, '', ''],
        'title': ['Ex', 'Y', 'Z'],
        'group': ['', '', 'G'],
        'release': ['', '', 9],
    }
    assert first.items['title'].tolist() == ['X', 'Y']
    assert rows_of(log) == rows_of(first)
