import numpy as np
import pandas as pd
import pytest

from torch_geometric_hsal.recommender.serving.where import ItemColumns

COLUMNS = pd.DataFrame(
    {
        'Language': ['de', 'DE ', 'en', None],
        'age': pd.array([6, 12, 16, None], 'Int64'),
        'Age limit': ['6+', '12', 'adults', '9,5'],
        'genre': ['Fantasy; Humour', 'fantasy', 'Dark Fantasy', None],
        'large_print': pd.array([True, False, True, None], 'boolean'),
        'bought': pd.to_datetime(['2020-01-01', '2021-06-30', '2023-01-01', None]),
        'release': [0.0, 1.6e9, 1.7e9, np.nan],
    }
)


@pytest.mark.parametrize(
    ('where', 'rows'),
    [
        ({'language': 'de'}, [0, 1]),
        ({'language': ['en', 'fr']}, [2]),
        ({'language': []}, []),
        ({'language': None}, [3]),
        (['language=en', 'Language == de'], [0, 1, 2]),
        (['language!=en', 'language!='], [0, 1]),
        ({'age': 12.0}, [1]),
        ({'age': {'>': 6, '<=': '16'}}, [1, 2]),
        ('age<=12', [0, 1]),
        (['age limit < 12'], [0, 3]),
        (['age>=12', 'language=de'], [1]),
        ({'genre': 'Fantasy'}, [0, 1]),
        ({'genre': {'!=': 'humour'}}, [1, 2, 3]),
        ({'large_print': True}, [0, 2]),
        (['large print=no'], [1]),
        (['bought>=2021-06-30'], [1, 2]),
        (['bought=2021-06-30'], [1]),
        ({'bought': {'<': pd.Timestamp('2021-01-01')}}, [0]),
        (['release>2021-01-01'], [2]),
        ({}, [0, 1, 2, 3]),
    ],
)
def test_conditions(where, rows):
    assert np.flatnonzero(ItemColumns(COLUMNS).matching(where)).tolist() == rows


def test_a_long_text_has_entries_but_is_no_number():
    long = '1' * 2000 + '; Sea | Ships., 7.0'
    columns = ItemColumns(pd.DataFrame({'text': [long, 'sea, ships', '3', long]}))
    for where, rows in [
        ('text=ships', [0, 1, 3]),
        ('text=Sea, Ships', [1]),
        ('text=7', [0, 3]),
        ('text>0', [2]),
    ]:
        assert np.flatnonzero(columns.matching(where)).tolist() == rows


@pytest.mark.parametrize('ticks', [10**3, 10**9])
def test_a_date_is_compared_with_releases_in_their_unit(ticks):
    columns = ItemColumns(COLUMNS.assign(release=COLUMNS['release'] * ticks))
    assert np.flatnonzero(columns.matching(['release>2021-01-01'])).tolist() == [2]


@pytest.mark.parametrize(
    ('where', 'message'),
    [
        ({'colour': 'red'}, "'colour', but the items have"),
        (['age'], 'conditions such as'),
        (['age=<12'], 'conditions such as'),
        (12, 'conditions such as'),
        ({'age': {'~': 1}}, 'compares with'),
        ({'age': {'<': {'a': 1}}}, 'texts, numbers or dates'),
        ({'age': {'<': []}}, 'texts, numbers or dates'),
        ({'genre': ['a', 'a' * 1001]}, 'at most 1,000 characters'),
        (['age<young'], 'a number or a date'),
        ({'age': {'<': None}}, 'a number or a date'),
        (['language<3'], "values such as 'de'"),
        (['bought<2021'], 'with a number'),
        (['age<2021-01-01'], 'with a date'),
    ],
)
def test_bad_conditions(where, message):
    with pytest.raises(ValueError, match=message):
        ItemColumns(COLUMNS).matching(where)
