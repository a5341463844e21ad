"""Times from 2**53 up, which a float rounds, such as nanoseconds."""

import json
from functools import cache
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from shop import tables, untrained

from torch_geometric_hsal import (
    Recommender,
    build_graph,
    read_events,
    read_items,
    time_split,
)
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.events.histories import Histories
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


@cache
def lists_in_seconds():
    return lists(lambda x: x)


def test_lists_do_not_depend_on_where_time_starts():
    assert_frame_equal(lists(lambda x: x + 2**62), lists_in_seconds())


@pytest.mark.parametrize('ticks', [10**3, 10**9, 1e6])
def test_lists_do_not_depend_on_the_unit_of_unix_times(ticks):
    assert_frame_equal(lists(lambda x: x * ticks), lists_in_seconds())


def test_a_stored_model_keeps_the_unit_that_it_learnt(tmp_path):
    events = EVENTS.assign(time=SECONDS * 1000)
    model = untrained(time_unit=1).fit(events, max_steps=2)
    model.save(tmp_path / 'new.hsal')
    with ZipFile(tmp_path / 'new.hsal') as new, ZipFile(tmp_path / 'old', 'w') as old:
        header = json.loads(new.read('hsal.json')) | {'version': 2, 'first_version': 2}
        del header['settings']['time_unit'], header['given_settings']['time_unit']
        old.writestr('hsal.json', json.dumps(header))
        for name in new.namelist()[1:]:
            old.writestr(name, new.read(name))
    loaded = Recommender.load(tmp_path / 'old')
    assert_frame_equal(loaded.recommend(), model.recommend())
    for warm_start, unit in [(True, 1), (False, 1000)]:
        loaded.fit(events, warm_start=warm_start, max_steps=1)
        assert loaded.network.settings.time_unit == unit


def test_many_items_without_times_do_not_overflow_the_time():
    store = store_of(build_graph(EVENTS.assign(time=SECONDS * 10**9))[0])
    items, year = np.zeros(1000, int), 365 * 86_400 * 10**9
    history = Histories.bare(store, items, len(store), 0, year)
    time = history.followed_by({'item': items + 1}, year).segment.columns['time']
    assert time[999] == history.time and (time[1:] > time[:-1]).all()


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


@pytest.mark.parametrize('unit', ['ms', 'ns', 'dates'])
def test_a_file_repeats_the_events_of_a_log_with_finer_times(tmp_path, unit):
    dates = pd.to_datetime(SECONDS * 1000 + EVENTS.index % 30 + 1, unit='ms')
    time = dates if unit == 'dates' else dates.as_unit(unit).astype('int64')
    events = EVENTS.assign(time=time, rating=3.0)
    log = EventLog.of(events, feedback=['rating'])
    events[-40:].assign(rating=[*[3] * 38, 1, 5]).to_csv(tmp_path / 'new.csv')
    rows = read_events(tmp_path / 'new.csv', include=['rating', 'seen_only'])
    after = log.append(rows)
    assert after.time.tolist() == log.time.tolist()
    assert after.columns['rating'][-3:].tolist() == [3, 1, 5]
    assert len(log.append(rows.assign(seen_only=rows['rating'] < 2))) == len(log) - 1
    assert len(log.append(rows[-1:].assign(time=SECONDS[-1] + 1))) == len(log) + 1
    # Where both sides have fractions, these tell events apart.
    assert len(log.append(events[-1:].assign(time=time[-2]))) == len(log) + 1
    assert (
        len(
            EventLog.of(rows[['user', 'item', 'time']]).append(
                EVENTS.assign(time=dates)[-40:]
            )
        )
        == 40
    )


def test_requests_and_guards_take_dates_in_the_unit_of_the_log():
    model = untrained().fit(EVENTS.assign(time=SECONDS * 1000), max_steps=2)
    dates = pd.DataFrame({'user': 'u1', 'item': ['i2', 'i3'], 'time': '2024-01-01'})
    numbers = dates.assign(time=1_704_067_200_000)
    assert_frame_equal(*(model.recommend(['u1'], recent=x) for x in (dates, numbers)))
    with pytest.raises(ValueError, match=r"Row 0 .* takes 'i2' at 2201-01-01"):
        model.append(dates.assign(time='2201-01-01'))
    with pytest.warns(UserWarning, match='^2 row'):
        model.forget(after='2023-12-01').append(dates)
