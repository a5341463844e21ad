import pandas as pd
import pytest

from torch_geometric_hsal.io.titles import series_from_titles
from torch_geometric_hsal.titles.editions import Item, box_sets, editions


def catalogue(titles, authors='Tom Reed', works=''):
    table = pd.DataFrame({'title': titles, 'group': authors, 'work': works})
    table = series_from_titles(table).fillna({'series': '', 'position': 0})
    columns = ['title', 'group', 'series', 'position', 'work']
    return [Item(*row) for row in table[columns].to_numpy().tolist()]


@pytest.mark.parametrize(
    'titles',
    [
        ['The Salt Orchard', 'SALT ORCHARD, THE'],
        ['Salt & Café', 'Salt &amp; Cafe'],
        ['Orchard', 'Orchard : A Novel'],
        ['Orchard', 'Orchard (Penguin Classics)'],
        ['Orchard [Large Print]', 'Orchard - Unabridged'],
        ['Calculus (2nd Edition)', 'Calculus, Third Edition'],
        ['Ash Gate', 'Ash Gate (Ember Cycle, #1)'],
        ['Ash Gate (Ember Cycle, #1)', 'Aschentor (Ember Cycle, #1)'],
    ],
)
def test_editions_of_one_work(titles):
    assert [0, 1] in editions(catalogue(titles))


@pytest.mark.parametrize(
    'titles',
    [
        ['Halo: First Strike', 'Halo: Ghosts of Onyx'],
        ['Lipstick (Red)', 'Lipstick (Plum)'],
        ['Cream 1.5 oz', 'Cream 15 oz'],
        ['Hamlet (1948)', 'Hamlet (1996)'],
        ['Coraline', 'Coraline (Graphic Novel Edition)'],
        ['Avatar (The Search, #1)', 'Avatar (The Promise, #1)'],
        ['Magician (Riftwar, #1)', 'Magician (Riftwar, #1-2)'],
        ['Road Atlas, 2023 Edition', 'Road Atlas, 2024 Edition'],
        ['パン', 'バン'],
        ['?', '!'],
    ],
)
def test_different_works(titles):
    assert [*editions(catalogue(titles))] == []


@pytest.mark.parametrize(
    ('authors', 'works', 'expected'),
    [
        (['Reed, Tom', 'Tom Reed; Ida Lund'], '', [[0, 1]]),
        (['Tom Reed', 'Ida Lund'], '', []),
        ('', '', []),
        ('Unknown', '', []),
        ('Tom Reed', ['1', '2'], []),
        ('Tom Reed', ['1', ''], [[0, 1]]),
        (['Tom Reed', 'Ida Lund'], '1', [[0, 1]]),
    ],
)
def test_one_title_needs_one_author_unless_the_works_are_given(
    authors, works, expected
):
    assert [*editions(catalogue(['Poems'] * 2, authors, works))] == expected


VOLUMES = [
    'Ash Gate (Ember Cycle, #1)',
    'Cinder (Ember Cycle, #1.5)',
    'Iron Gate (Ember Cycle, #2)',
    'Last Gate (Ember Cycle, #3)',
    'Past the Gate (Ember Cycle, #4)',
]


@pytest.mark.parametrize(
    ('title', 'held'),
    [
        ('Ember Cycle Boxed Set (Ember Cycle, #1-2)', {0, 2}),
        ('Gates (Ember Cycle #2\u20133 + 1.5)', {1, 2, 3}),
        ('Ember Cycle Box Set, Books 2 to 4', {2, 3, 4}),
        ('Ember Cycle Collection: The Wreck (Books 1 &amp; 2)', {0, 2}),
        ('The Ember Cycle Trilogy', {0, 2, 3}),
        ('The Great Ember Trilogy  ', {0, 2, 3}),
        ('The Second Ember Trilogy', set()),
        ('Ember Cycle: The Complete Series', {0, 2, 3, 4}),
        ('Ash Gate / Last Gate', {0, 3}),
        ('The Gates Omnibus: Iron Gate, Last Gate', {2, 3}),
        ('Ember Cycle 1 - 3 for Teachers', set()),
        ('Ember Cycle Box Set: Volume 2', set()),
        ('Frost Boxed Set (Frost, #1-2)', set()),
        ('Ash Gate / Tom Reed', set()),
    ],
)
def test_what_a_box_set_holds(title, held):
    assert dict(box_sets(catalogue([*VOLUMES, title]))).get(5, set()) == held


def test_a_box_set_holds_only_its_own_authors_volumes():
    titles = [*VOLUMES, 'Ember Cycle, Books 1-2']
    assert dict(box_sets(catalogue(titles, ['Tom Reed'] * 5 + ['Ida Lund']))) == {}
    assert dict(box_sets(catalogue(titles, ''))) == {5: {0, 2}}


def test_a_loose_name_must_fit_one_series_of_the_author():
    titles = ['Dune (Dune Chronicles #1)', 'Dune Messiah (Dune Chronicles #2)']
    titles = ['The Great Dune Trilogy', *titles]
    assert dict(box_sets(catalogue(titles))) == {0: {1, 2}}
    assert dict(box_sets(catalogue(titles, ''))) == {}
    rival = ['Sand (Dune Cycle #1)', 'Wind (Dune Cycle #2)']
    assert dict(box_sets(catalogue(titles + rival))) == {}


def test_a_volume_holds_the_parts_that_it_was_split_into():
    parts = [f'Iron Gate: {x} (Ember Cycle, #2, Part {x} of 2)' for x in (1, 2)]
    assert sorted(box_sets(catalogue(VOLUMES + parts))) == [(2, {5}), (2, {6})]
