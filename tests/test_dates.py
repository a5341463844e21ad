from argparse import ArgumentTypeError

import pandas as pd
import pytest

from torch_geometric_hsal.cli.flags import moment
from torch_geometric_hsal.events.tables import to_seconds
from torch_geometric_hsal.io import read_events

NOON = 1615723200  # of 14 March 2021
SPELLINGS = [
    '2021-03-14T13:00+01',
    '2021-03-14 12:00:00',  # As long as the one above, and without its offset.
    '2021-03-14T07:00:00-05:00',
    '20210314T120000Z',
    '2021-W10-7T12:00',
    '14 Mar 2021 13:00 +0100',
    '14 MAR 2021 12:00',
    '14/03/2021 07:00 EST',
    'Sun Mar 14 05:00:00 PDT 2021',
    '2021-03-14 06:00:00 -0600 CST',
    '2021-03-14 13:00 (CET)',
    'March 14, 2021 12:00 PM',
]


def in_python(*values):
    return to_seconds(pd.Series(values, name='time'), 'events').tolist()


def test_files_tables_and_arguments_read_dates_alike(tmp_path):
    path = tmp_path / 'log.csv'
    pd.DataFrame({'user': 'a', 'item': 'b', 'time': SPELLINGS}).to_csv(path)
    expected = [NOON] * len(SPELLINGS)
    assert read_events(path)['time'].tolist() == expected
    assert in_python(*SPELLINGS) == expected
    assert [moment(x).timestamp() for x in SPELLINGS] == expected


@pytest.mark.parametrize(
    'text', ['03/04/2021', '14 March', '2021-03-14 12:00 CST', '2021-03-14 12:00 XYZ']
)
def test_nothing_is_guessed(text):
    with pytest.raises(ValueError, match=f'{text!r} in row 1'):
        in_python('2021-03-14', text)
    with pytest.raises(ArgumentTypeError, match='as 2024-06-01'):
        moment(text)


def test_digits_are_numbers_in_python_and_seconds_or_a_date_as_an_argument():
    assert in_python('20210314', '1615723200000') == [20210314, 1615723200000]
    assert moment('20210314').timestamp() == NOON - 12 * 3600
    assert moment(str(NOON)).timestamp() == NOON
    with pytest.raises(ArgumentTypeError):
        moment('2021')
