"""What a store with a tail gives a request, against a store built at once."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_hsal.candidates.people import best_with_people, count_users
from torch_geometric_hsal.data import IdMap, Schema
from torch_geometric_hsal.data.build import to_store
from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.events.grown_store import GrownStore
from torch_geometric_hsal.events.room import extended
from torch_geometric_hsal.events.store import EventStore

ITEMS = np.arange(4)
LIKE = to_store(EventLog.of({'user': ITEMS, 'item': ITEMS}), 0, Schema())
EVENTS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=3, max_size=40
)


def stores(events, data):
    """One that has grown twice, and a plain one."""
    user, item = np.array(events, np.int32).T.copy()

    def up_to(size):
        columns = {'user': user[:size], 'item': item[:size], 'time': np.arange(size)}
        return columns, int(user[:size].max()) + 1

    first = data.draw(st.integers(1, len(user) - 2))
    second = data.draw(st.integers(first + 1, len(user) - 1))
    head, whole = (
        EventStore(*up_to(size), LIKE.catalogue, LIKE.schema)
        for size in (first, len(user))
    )
    return GrownStore(GrownStore(head, *up_to(second)), *up_to(len(user))), whole


@given(EVENTS, st.integers(1, 3), st.integers(0, 3), st.data())
def test_an_excerpt_has_the_events_near_an_items_last(events, count, reach, data):
    grown, _ = stores(events, data)
    user, item = np.array(events).T
    limit = data.draw(st.integers(0, len(events)))
    for anchor in ITEMS:
        found = grown.split_index.rows_near(
            ITEMS[[anchor]], np.array([limit]), count, reach
        )
        assert (np.diff(found) > 0).all()
        for row in np.flatnonzero(item[:limit] == anchor)[-count:]:
            own = np.flatnonzero(user == user[row])
            assert set(
                own[abs(np.arange(len(own)) - own.searchsorted(row)) <= reach]
            ) <= set(found)
    found = grown.split_index.rows_of(np.array([1, 4]))
    assert found.tolist() == np.flatnonzero(np.isin(user, [1, 4])).tolist()


@given(EVENTS, st.data())
def test_counts_take_in_the_tail(events, data):
    grown, whole = stores(events, data)
    limit = data.draw(st.integers(0, len(events)))
    user, partners = ITEMS[::-1].copy(), np.tile(ITEMS, (4, 1))
    for read in (
        lambda x: x.first_row,
        lambda x: count_users(x, ITEMS, user, limit, 3),
        lambda x: best_with_people(x, user, ITEMS, partners, 1.0 + partners, limit, 2),
    ):
        assert read(grown).tolist() == read(whole).tolist()
    count = np.bincount(whole.columns['item'][:limit], minlength=4)
    assert grown.split_index.count_items(limit).tolist() == count.tolist()
    assert grown.has_tail
    assert all(map(np.array_equal, grown.index, whole.index))
    assert not grown.has_tail


def test_a_column_is_extended_in_place_only_once():
    column = extended(np.arange(80), np.array([80]))
    one, other = (extended(column, np.array([x])) for x in (1, 2))
    assert np.shares_memory(one, column) and not np.shares_memory(other, column)
    assert (one.tolist(), other.tolist()) == ([*range(81), 1], [*range(81), 2])
    assert extended(one, np.array([0.5])).tolist() == [*one, 0.5]
    assert extended(other, np.arange(99)).tolist() == [*other, *range(99)]


@pytest.mark.parametrize('kind', [int, str, float])
def test_a_few_new_ids_are_found_as_the_others(kind):
    raw = pd.Index([*map(kind, range(300))])
    ids = IdMap(raw[:280])
    for size in range(281, 300):
        ids = ids.extended(raw[size - 1 : size])
        for asked in (raw, raw[275:].tolist()):
            assert ids.places(asked).tolist() == raw[:size].get_indexer(asked).tolist()
