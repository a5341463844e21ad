"""Times from 2**53 up, which a float rounds, such as nanoseconds."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from shop import tables, untrained

from torch_geometric_hsal import build_graph, read_events, read_items, time_split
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


@pytest.mark.parametrize('ticks', [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize(
    'spell', [str, pd.Timestamp, lambda x: pd.Timestamp(x, tz='UTC')]
)
def test_dates_in_tables_are_taken_in_the_unit_of_the_log(ticks, spell):
    date, expected = spell('2024-01-01 00:00:01'), 1_704_067_201 * ticks
    events = EVENTS.assign(time=SECONDS * ticks)
    log = EventLog.of(events, {'item': ['i1', 'i2'], 'release': [date, None]})
    rows = pd.DataFrame({'user': 'u1', 'item': ['i3', 'i4'], 'time': date})
    log = log.append(
        rows.assign(seen_only=[False, True]), {'item': ['i3'], 'release': [date]}
    )
    assert log.time[-1] == log.seen_only.columns['time'][0] == expected
    assert log.items['release'].dropna().tolist() == [float(expected)] * 2
    data = build_graph(events)[0]
    one, other = (
        time_split(data, at=x).test.targets.cutoff
        for x in (spell('2023-11-15 12:00'), 1_700_049_600 * ticks)
    )
    assert one.equal(other)


def test_nanoseconds_of_dates_are_kept():
    events = EVENTS.assign(time=SECONDS * 10**9 + 123)
    log = EventLog.of(events).append(events.assign(time=pd.to_datetime(events['time'])))
    assert log.time.tolist() == events['time'].tolist()


def test_times_from_files_are_taken_in_the_unit_of_the_log(tmp_path):
    (tmp_path / 'new.csv').write_text('user,item,time\nu1,i3,1704067201000\n')
    (tmp_path / 'items.csv').write_text('item,release\ni3,1965-08-01\n')
    log = EventLog.of(EVENTS.assign(time=SECONDS * 1000))
    rows, items = read_events(tmp_path / 'new.csv'), read_items(tmp_path / 'items.csv')
    assert log.append(rows, items).items['release'].min() == -139_449_600_000
    for table in (rows, rows.assign(time=rows['time'] * 1000)):
        assert log.append(table).time[-1] == 1_704_067_201_000


def test_requests_and_guards_take_dates_in_the_unit_of_the_log():
    model = untrained().fit(EVENTS.assign(time=SECONDS * 1000), max_steps=2)
    dates = pd.DataFrame({'user': 'u1', 'item': ['i2', 'i3'], 'time': '2024-01-01'})
    numbers = dates.assign(time=1_704_067_200_000)
    assert_frame_equal(*(model.recommend(['u1'], recent=x) for x in (dates, numbers)))
    with pytest.raises(ValueError, match=r"Row 0 .* takes 'i2' at 2201-01-01"):
        model.append(dates.assign(time='2201-01-01'))
    with pytest.warns(UserWarning, match='^2 row'):
        model.forget(after='2023-12-01').append(dates)
