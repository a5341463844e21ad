"""Times from 2**53 up, which a float rounds, such as nanoseconds."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from shop import tables, untrained

from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.recommender.serving.request import check_time

EVENTS = tables()[0][['user', 'item']]
#: A user often has several events at one time.
SECONDS = 1_700_000_000 + EVENTS.index.to_numpy() // 30 * 3601


def lists(convert):
    """The answers to every kind of request that has times, before and after a tie."""
    events = EVENTS.assign(time=convert(SECONDS))
    model = untrained().fit(events, max_steps=2)
    time = convert(SECONDS[-2:] + 7)
    basket = pd.DataFrame({'user': 'u1', 'item': ['i2', 'i3'], 'time': time})
    requests = [
        {},
        {'at': events['time'][400]},
        {'history': EVENTS['item'][:5]},
        {'users': ['u1'], 'recent': basket},
        {'users': ['u1'], 'recent': [*EVENTS['item']] * 2},
    ]
    found = [model.recommend(**request) for request in requests]
    return pd.concat([*found, model.append(basket).recommend()], ignore_index=True)


def test_lists_do_not_depend_on_where_time_starts():
    assert_frame_equal(lists(lambda x: x + 2**62), lists(lambda x: x))


def test_many_recent_items_do_not_overflow_the_time():
    events = EVENTS.assign(time=9 * 10**18 + EVENTS.index * 10**14)
    model = untrained().fit(events, max_steps=1)
    assert int(events['time'].max()) + 10**6 * model._serving.usual_gap < 2**63


@pytest.mark.parametrize('ticks', [10**9, 1e9])
def test_nanoseconds_give_the_lists_of_any_unit_with_long_gaps(ticks):
    """All gaps but the ties are then the longest that the network tells apart."""
    expected = lists(lambda x: (x - SECONDS[0]) * 2**33)
    assert_frame_equal(
        lists(lambda x: (x - SECONDS[0] + 10**7) * 800 * ticks), expected
    )


@pytest.mark.parametrize('ticks', [1, 10**3, 10**6, 10**9])
def test_a_date_is_taken_in_the_unit_of_the_log(ticks):
    log = EventLog.of(EVENTS.assign(time=SECONDS * ticks))
    for date in ('2023-11-14 22:13:21', pd.Timestamp('2023-11-14 22:13:21')):
        assert check_time(date, log) == 1_700_000_001 * ticks
    for number in (2**60 + 1, str(2**60 + 1), 5):
        assert check_time(number, log) == int(number)
    assert log.time[-1] < check_time('9999-01-01', log) < 2**63
