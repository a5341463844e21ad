import pandas as pd
import pytest

from torch_geometric_hsal.io.titles import join_series

KNOWN = pd.DataFrame(
    [
        (1, 'Rocky', None, None),
        (2, 'Dune (Dune, #1)', 'Arrakis', 1),
        (3, 'Hamlet', None, None),
        (4, 'Hamlet 2', None, None),
    ],
    columns=['item', 'title', 'series', 'position'],
)


@pytest.mark.parametrize(
    ('titles', 'expected'),
    [
        ({9: 'Rocky II'}, {1: ['Rocky', 1], 9: ['Rocky', 2]}),
        ({9: 'Dune Messiah (Dune, #2)'}, {9: ['Arrakis', 2]}),
        ({9: 'Emma'}, {9: ['', '']}),
        ({2: 'Dune', 4: 'Hamlet 2'}, {2: ['Arrakis', 1], 4: ['', '']}),
        ({}, {}),
    ],
)
def test_new_titles_join_and_corrections_stay(titles, expected):
    given = pd.DataFrame({'item': [*titles], 'title': [*titles.values()]})
    rows = join_series(given, KNOWN).set_index('item').fillna('')
    assert rows[['series', 'position']].T.to_dict('list') == expected
    assert rows['title'][[*titles]].to_dict() == titles


def test_a_second_season_follows_the_first():
    known = pd.DataFrame({'item': [1], 'title': 'Bay: Chapter Three: Net'})
    given = pd.DataFrame({'item': [9], 'title': 'Bay: Bay 2: Chapter One: Fog'})
    rows = join_series(given, known.assign(series='Bay', position=3))
    assert rows[['series', 'position']].to_numpy().tolist() == [
        ['Bay', 1.003],
        ['Bay', 2.001],
    ]


def test_a_new_item_gets_its_further_series():
    given = pd.DataFrame({'item': [9], 'title': ['Sands (Dune, #2; Worms, #1)']})
    rows = join_series(given, KNOWN)[['series', 'other_series']]
    assert rows.to_numpy().tolist() == [['Arrakis', 'Worms #1']]


def test_a_catalogue_without_titles():
    given = pd.DataFrame({'item': [9], 'title': ['Sands (Arrakis, #2)']})
    rows = join_series(given, KNOWN.drop(columns='title'))
    assert rows[['item', 'series', 'position']].to_numpy().tolist() == [
        [9, 'Arrakis', 2]
    ]


@pytest.mark.parametrize(
    ('known', 'series', 'title', 'position'),
    [
        (['Moor: Staffel 1: Nebel (Folge 1)'], 'Moor: Staffel', 'Moor S02E01', 2.001),
        (['Talisman (Volume 1)'], 'Talisman', 'Talisman (Volume 7)', 7),
        (['Sin City: Gate (Book 1)'], 'Sin City', 'Sin City: Key (Book 2)', 2),
        (['Gate (Clues, #1)', 'Moon (Clues, #2)'], 'Clues', 'Key (Clues, #3)', 3),
        (['Gate (Old Library, #1)'], 'Old Library', 'Key (Old Library, #2)', 2),
        (['Gate (Rho, #700)'], 'Rho', 'Key (Rho, #720)', 720),
    ],
)
def test_a_series_grows_though_its_titles_would_not_make_it(
    known, series, title, position
):
    numbers = range(1, len(known) + 1)
    catalogue = pd.DataFrame({'item': numbers, 'title': known, 'series': series})
    catalogue = catalogue.assign(position=numbers, group=[f'A{n}' for n in numbers])
    author = 'Cy' if series == 'Clues' else 'A1'
    given = pd.DataFrame({'item': [9], 'title': [title], 'group': [author]})
    rows = join_series(given, catalogue)[['item', 'series', 'position']]
    assert rows.to_numpy().tolist() == [[9, series, position]]


@pytest.mark.parametrize(
    ('names', 'expected'),
    [(['Gate', 'Wood', 'Key'], 'Wood'), (['Gate', 'Forest', 'Forest'], 'Forest')],
)
def test_a_series_that_is_known_under_several_names(names, expected):
    titles = ['Gate (Wood) (Volume 1)', 'Moon (Wood, #2)', 'Key (Wood) (Volume 3)']
    known = pd.DataFrame({'item': [1, 2, 3], 'title': titles, 'series': names})
    given = pd.DataFrame({'item': [9], 'title': ['Sea (Wood, #4)']})
    rows = join_series(given, known.assign(position=[1, 2, 3]))
    assert rows['series'].tolist() == [expected]
