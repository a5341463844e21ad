from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_hsal.io import read_events

DAY = 1615680000  # 14 March 2021
MOMENT = DAY + 15 * 3600 + 9 * 60 + 26


def log(*values):
    return 'user\titem\tdate\n' + ''.join(
        f'a\t{n}\t{v}\n' for n, v in enumerate(values)
    )


@pytest.mark.parametrize(
    ('value', 'expected'),
    [
        (7, 7),
        (MOMENT, MOMENT),
        (f'{MOMENT}.0', MOMENT),
        ('1,615,734,566', MOMENT),
        ('1.615.734.566', MOMENT),
        ('1\xa0615\xa0734\xa0566', MOMENT),
        (f'{MOMENT}999', MOMENT),
        (f'{MOMENT}000000000', MOMENT),
        ('20210314', DAY),
        ('20210314150926', MOMENT),
        ('44269', DAY),
        ('2021-03-14', DAY),
        ('2021/3/14', DAY),
        ('2021年3月14日', DAY),
        ('14.03.2021', DAY),
        ('3/14/21', DAY),
        ('14-Mar-21', DAY),
        ('March 14th, 2021', DAY),
        ('2021-03-14T16:09:26.5+01:00', MOMENT),
        ('2021-03-14 15:09:26 UTC', MOMENT),
        ('2021-03-14 10:09:26 -0500', MOMENT),
        ('14/03/2021 15:09:26', MOMENT),
        ('3/14/2021 3:09:26 PM', MOMENT),
        ('3/14/2021 12:00 a.m.', DAY),
        ('Sun Mar 14 07:09:26 -0800 2021', MOMENT),
        ('Sun Mar 14 2021 16:09:26 GMT+0100 (CET)', MOMENT),
    ],
)
def test_spellings(write, value, expected):
    assert read_events(write(log(value)))['time'].tolist() == [expected]


@given(
    st.lists(st.integers(0, 2**31), min_size=1, max_size=5),
    st.sampled_from(['%d/%m/%Y %H:%M:%S', '%b %d, %Y %I:%M:%S %p', '%Y.%m.%d %X']),
)
def test_dates_read_back(tmp_path_factory, seconds, pattern):
    path = tmp_path_factory.mktemp('dates') / 'log.tsv'
    path.write_text(
        log(*(f'{datetime.fromtimestamp(s, UTC):{pattern}}' for s in seconds))
    )
    assert read_events(path, date_order='dmy')['time'].tolist() == sorted(seconds)


@pytest.mark.filterwarnings('ignore:.*which way the rows run')
def test_mixed_spellings(write):
    path = write(log('2021-03-14T01:00+01:00', '2021-03-14', '14 Mar 2021', '14/3/21'))
    assert read_events(path)['time'].tolist() == [DAY] * 4
    path = write(log('2021-03-14T01:00+01:00', '2021-03-14 00:00'))
    assert read_events(path)['time'].tolist() == [DAY] * 2


def test_ambiguous_dates_need_an_option(write):
    path = write(log('03/04/2021'))
    with pytest.raises(ValueError, match=r"row 2.*'03/04/2021'.*--date-order"):
        read_events(path)
    assert read_events(path, date_order='mdy')['time'][0] == DAY - 10 * 86400
    assert read_events(path, date_order='dmy')['time'][0] == DAY + 20 * 86400
    assert read_events(path, time_format='%d/%m/%Y')['time'][0] == DAY + 20 * 86400


def test_a_dropped_row_still_settles_the_order(write):
    events = read_events(write(log('03/04/2021', '14/04/2021')), drop='item=1')
    assert events['time'].tolist() == [DAY + 20 * 86400]


@pytest.mark.parametrize(
    ('values', 'message'),
    [
        (['14/03/2021', '03/15/2021'], 'row 3.*month first'),
        (['21-03-14', '21-03-15'], 'year first or last'),
        (['2021-03-14', '2021-02-30'], "row 3, column 'date': '2021-02-30'"),
        (['2021-03-14', ''], 'row 3.*--drop'),
        (['2021-03-14', 'now'], "'now' is not a time"),
        (['14 March'], 'is not a time'),
        (['15:09'], 'is not a time'),
        ([MOMENT, MOMENT, 'inf'], 'row 4'),
        (['1.61573E+12'], 'spreadsheet has rounded'),
    ],
)
def test_unreadable_times(write, values, message):
    with pytest.raises(ValueError, match=message):
        read_events(write(log(*values)))


def test_fractions_of_a_second_become_row_order(write):
    events = read_events(write(log(f'{DAY}500', f'{DAY}100', f'{DAY}900')))
    assert events['item'].tolist() == ['1', '0', '2']
    assert events['time'].tolist() == [DAY] * 3


@pytest.mark.parametrize(
    ('cells', 'expected'),
    [
        ('14/03/2021,15:09:26', MOMENT),
        (f'2021-03-14,{MOMENT}', MOMENT),
        ('2021-03-14,45', DAY),
        ('2021-03-14 15:09:26,00:45', MOMENT),
    ],
)
def test_a_date_beside_a_time(write, cells, expected):
    path = write(f'user,item,Date,Time\na,b,{cells}\n')
    assert read_events(path)['time'].tolist() == [expected]
