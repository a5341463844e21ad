import pandas as pd
import pytest

from torch_geometric_hsal.io.titles import series_from_titles
from torch_geometric_hsal.titles.editions import Item, box_sets, editions, namesakes


def catalogue(titles, authors='Tom Reed', works=''):
    table = pd.DataFrame({'title': titles, 'group': authors, 'work': works})
    table = series_from_titles(table).fillna({'series': '', 'position': 0})
    columns = ['title', 'group', 'series', 'position', 'work']
    return [Item(*row) for row in table[columns].to_numpy().tolist()]


def works(items):
    return [rows for rows in (*editions(items), *namesakes(items)) if len(rows) > 1]


@pytest.mark.parametrize(
    'titles',
    [
        ['The Salt Orchard', 'SALT ORCHARD, THE'],
        ['Salt & Café', 'Salt &amp; Cafe'],
        ['Orchard', 'Orchard : A Novel'],
        ['Orchard', 'Orchard : roman /'],
        ['Orchard', 'Orchard (Penguin Classics)'],
        ['Orchard [Large Print]', 'Orchard - Unabridged'],
        ['Calculus (2nd Edition)', 'Calculus, Third Edition'],
        ['Ash Gate', 'Ash Gate (Ember Cycle, #1)'],
        ['Ash Gate (Ember Cycle, #1)', 'Aschentor (Ember Cycle, #1)'],
    ],
)
def test_editions_of_one_work(titles):
    assert [0, 1] in works(catalogue(titles))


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
    assert works(catalogue(titles)) == []


@pytest.mark.parametrize(
    ('authors', 'ids', 'expected'),
    [
        (['Reed, Tom', 'Tom Reed; Ida Lund'], '', [[0, 1]]),
        (['Tom Reed', 'Ida Lund'], '', []),
        ('', '', [[0, 1]]),
        (['Unknown', ''], '', [[0, 1]]),
        (['Tom Reed', ''], '', [[0, 1]]),
        (['Reed, Tom', 'Reed, Tom, 1950-2010, author.'], '', [[0, 1]]),
        (['Reed, Tom', 'Reed, Tom géographe 19..-....'], '', [[0, 1]]),
        (['Tom Reed', 'Reed, Tom (1950-....). Auteur du texte'], '', [[0, 1]]),
        (['Reed, Tom, b. 1950', 'Tom Reed 1950-'], '', [[0, 1]]),
        (['Reed, Tom [1950-]', 'Reed, Tom (poète ; 1950-)'], '', [[0, 1]]),
        (['Reed, Tom, -1885', 'Reed, Tom homme de lettres 1802-1885'], '', [[0, 1]]),
        (['Studio 1950', 'Studio 2010'], '', []),
        ('', ['1', '2'], []),
        ('Tom Reed', ['1', '2'], []),
        ('Tom Reed', ['1', ''], [[0, 1]]),
        (['Tom Reed', 'Ida Lund'], '1', [[0, 1]]),
    ],
)
def test_one_title_is_one_work_unless_authors_or_ids_differ(authors, ids, expected):
    assert works(catalogue(['Poems'] * 2, authors, ids)) == expected


def test_without_an_author_little_else_may_differ():
    assert works(catalogue(['Poems'] * 3, ['Tom Reed', 'Ida Lund', ''])) == []
    assert works(catalogue(['Fury', 'Fury (Ember Series)', 'Fury (Sea, #1)'], '')) == []
    films = [Item('Fury', '', '', 0, '', year) for year in ('1936', '2014', '2014')]
    assert works(films) == [[1, 2]]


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
        ('Ember Cycle : intégrale, tomes 1 à 3 /', {0, 2, 3}),
        ('Coffret Ember Cycle T2 à T4', {2, 3, 4}),
        ("Ember Cycle - L'intégrale", {0, 2, 3, 4}),
        ('Ember Cycle Gesamtausgabe', {0, 2, 3, 4}),
        ('Ember Cycle, Bände 1 bis 2', {0, 2}),
        ('Ember Cycle. Sammelband: Band 3-4', {3, 4}),
        ('Estuche Ember Cycle: libros 1 al 3', {0, 2, 3}),
        ('Ember Cycle, Vols. I-III', {0, 2, 3}),
        ('Ember Cycle, Books One and Two', {0, 2}),
        ('Ember Cycle: Book 1, Book 2 & Book 4', {0, 2, 4}),
        ('Gates: Books 2-3 of the Ember Cycle', {2, 3}),
        ('The Ember Mysteries 1-2', {0, 2}),
        ('Ember Cycle 2-Book Bundle', {0, 2}),
        ('Ember Cycle 1-2巻', {0, 2}),
        ('Ember Cycle, Chapters 1-3', set()),
        ('Ember Cycle : intégrale 2', set()),
        ('Ember Cycle Colouring Book (Ages 2-4)', set()),
        ('Ember Cycle 1 - 3 for Teachers', set()),
        ('Ember Cycle Box Set: Volume 2', set()),
        ('Frost Boxed Set (Frost, #1-2)', set()),
        ('Ash Gate / Tom Reed', set()),
    ],
)
def test_what_a_box_set_holds(title, held):
    assert dict(box_sets(catalogue([*VOLUMES, title]))).get(5, set()) == held


def test_a_box_of_seasons_holds_their_episodes():
    titles = [f'Moor S0{code}' for code in ('0E01', '1E01', '1E10', '2E100', '3E01')]
    titles += ['Moor: Seasons 1-2', 'Moor: The Complete Series']
    assert dict(box_sets(catalogue(titles, ''))) == {5: {1, 2, 3}, 6: {1, 2, 3, 4}}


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
