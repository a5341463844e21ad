import copy
import time
import warnings

import pytest
from shop import tables, trained, untrained

DAY = 86_400
pytestmark = pytest.mark.filterwarnings('error::UserWarning')


def rows(*times):
    return {'user': ['u1'] * len(times), 'item': ['i2'] * len(times), 'time': times}


def test_a_time_far_past_the_log_and_the_clock_warns_with_its_row():
    model = copy.deepcopy(trained())
    message = r"Row 1 .*'u1' takes 'i2' at 2201-03-04 00:00.*as are 1 other"
    with pytest.warns(UserWarning, match=message):
        model.append(rows('2024-01-01', '2201-03-04', '2200-01-01'))
    assert len(model.events) == len(trained().events) + 3
    model.append(rows('2201-12-31'))  # Within a year of the log's new end.
    with pytest.warns(UserWarning, match='the time 7000000000000'):
        model.append(rows(7 * 10**12))


def test_as_an_error_it_changes_nothing():
    model = copy.deepcopy(trained())
    with pytest.raises(UserWarning, match='over a year'):
        model.append(rows(time.time() + 370 * DAY))
    assert model.events.equals(trained().events)
    model.append(rows(time.time() + 360 * DAY))


@pytest.mark.parametrize('per_second', [10**3, 10**9])
def test_a_year_is_measured_in_the_unit_of_the_log(per_second):
    events = tables()[0][:1].assign(time=lambda x: x['time'] * per_second)
    with warnings.catch_warnings(action='ignore'):
        model = untrained().fit(events)
    model.append(rows(int(time.time() + 360 * DAY) * per_second))
    with pytest.warns(UserWarning, match='at 2201-'):
        model.append(rows(7_300_000_000 * per_second))
