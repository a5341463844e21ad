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


def test_a_catalogue_without_titles():
    given = pd.DataFrame({'item': [9], 'title': ['Sands (Arrakis, #2)']})
    rows = join_series(given, KNOWN.drop(columns='title'))
    assert rows[['item', 'series', 'position']].to_numpy().tolist() == [
        [9, 'Arrakis', 2]
    ]
