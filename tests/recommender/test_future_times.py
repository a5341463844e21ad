import copy
import time

import numpy as np
import pandas as pd
import pytest
from shop import tables, trained, untrained

from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.recommender.future_times import refuse_future_times

DAY = 86_400


def rows(*times):
    return {'user': ['u1'] * len(times), 'item': ['i2'] * len(times), 'time': times}


def check(*times):
    events = rows(*times)
    refuse_future_times(None, EventLog.of(events).oldest_first(), events)


def test_append_refuses_a_time_past_the_clock_unless_one_insists():
    model, late = (
        copy.deepcopy(trained()),
        rows('2024-01-01', '2201-03-04', '2200-01-01'),
    )
    message = r"Row 1 .*'u1' takes 'i2' at 2201-03-04 00:00.*as are 1 other"
    with pytest.raises(ValueError, match=message):
        model.append(late)
    with pytest.raises(ValueError, match='the time 7000000000000'):
        model.append(rows(7 * 10**12))
    assert model.events.equals(trained().events)
    model.append(late, allow_future=True).append(late)
    assert len(model.events) == len(trained().events) + 3
    with pytest.raises(ValueError, match='past the clock'):
        model.append(rows(time.time() + 3 * DAY))
    model.append(rows(time.time() + 14 * 3600))  # A local time in Kiribati.
    model.fit(model.events, model.items, warm_start=True, max_steps=1)


def test_fit_refuses_it_too():
    events = pd.concat([tables()[0], pd.DataFrame(rows(time.time() + 30 * DAY))])
    with pytest.raises(ValueError, match=r'past the clock.*allow_future=True'):
        untrained().fit(events)


@pytest.mark.parametrize('unit', [1, 10**3, 10**6, 10**9])
def test_the_clock_is_read_in_the_unit_of_the_log(unit):
    now = int(time.time())
    past = [(now - k * DAY) * unit for k in range(5)]
    check(*past, (now + DAY) * unit)
    with pytest.raises(ValueError, match='past the clock'):
        check(*past, (now + 3 * DAY) * unit)


def test_dates_are_refused_even_if_all_are_ahead():
    with pytest.raises(ValueError, match='at 2201-'):
        check('2201-01-01', '2201-01-02')


@pytest.mark.parametrize(
    'times',
    [
        *(np.linspace(0, end, 50).astype(int) for end in (1.9e9, 2.5e9, 4e9, 1e13)),
        [2099010100, 2099010223],
        [20240101120000, 20240102120000],
        [638_400_000_000_000_000, 638_500_000_000_000_000],
    ],
)
def test_other_times_pass(times):
    check(*times)
