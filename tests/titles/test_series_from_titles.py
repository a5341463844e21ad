from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torch_geometric_hsal.io import series_from_titles


def places(titles, authors=None):
    table = series_from_titles(titles, authors)
    assert table['series'].isna().equals(table['position'].isna())
    return [
        None if pd.isna(series) else (series, position)
        for series, position in zip(table['series'], table['position'])
    ]


@pytest.mark.parametrize(
    ('title', 'series', 'position'),
    [
        ('Mort (Discworld, #4)', 'Discworld', 4),
        ('Robots and Empire (Robot #4)', 'Robot', 4),
        ('Four (Divergent,  #2.5)', 'Divergent', 2.5),
        ('I, Robot (Robot,# 0)', 'Robot', 0),
        ('Mort (Death, #1; Discworld, #4)', 'Death', 1),
        ('Night Play (Dark-Hunter #5, Were-Hunter #1)', 'Dark-Hunter', 5),
        (
            'Tower (Memory, Sorrow, and Thorn, #3; Part 2)',
            'Memory, Sorrow, and Thorn',
            3,
        ),
        ('Dragonsong (Pern (Publication Order), #3)', 'Pern (Publication Order)', 3),
        ('Private #1 Suspect (Private, #2)', 'Private', 2),
        ('The Child, Parts One and Two (Potter, #8)', 'Potter', 8),
        ('Ночной дозор (Дозоры, #1)', 'Дозоры', 1),
        ('Gate: The Expanse Series, Book 3 (Unabridged)', 'The Expanse Series', 3),
        ('Expanse Series, Book 3 (Unabridged)', 'Expanse Series', 3),
        ('Gate: A Novel (The Expanse Book 3)', 'The Expanse', 3),
        ('Gate (The Expanse, Book #3)', 'The Expanse', 3),
        ('Gate (Expanse Series 3)', 'Expanse Series', 3),
        ('Radiance: Book Two of the Stormlight Archive', 'the Stormlight Archive', 2),
        ('Dune: The Graphic Novel, Book 2', 'Dune: The Graphic Novel', 2),
        ('One Piece, Vol. 12', 'One Piece', 12),
        ('ONE PIECE VOL.12', 'ONE PIECE', 12),
        ('Batman: Earth One, Volume 02: Riddles', 'Batman: Earth One', 2),
        ('Gate (Expanse Mysteries, No 4)', 'Expanse Mysteries', 4),
        ('Gate (Book #3 in the Expanse)', 'the Expanse', 3),
        ('Gate (Book 3, The Expanse Saga)', 'The Expanse Saga', 3),
        ("Gate : Book One of 'The Expanse' (Expanse)", 'The Expanse', 1),
        ('Gate (The Expanse Trilogy) (Volume 2)', 'The Expanse Trilogy', 2),
        ('Gate: Expanse Series (Volume 2)', 'Expanse Series', 2),
        ('Gate (Expanse, Book 2) (Love Inspired #75)', 'Expanse', 2),
        ('Gate (Sun Season Eight, Volume 2)', 'Sun Season Eight', 2),
        ('Gate (Salt &amp; Sea, #2)', 'Salt & Sea', 2),
        ('Saga #7', 'Saga', 7),
        ('Dune: Part Two', 'Dune', 2),
        ('Henry IV, Part 2', 'Henry IV', 2),
        ('Godfather: Part II, The (1974)', 'The Godfather', 2),
        ('Lost S02E05', 'Lost', 2.005),
        ('The.Wire.s01e12.720p', 'The Wire', 1.012),
        ('Lost - 2x05 - Found', 'Lost', 2.005),
        ('Doctor Who (2005) - S01E01 - Rose', 'Doctor Who (2005)', 1.001),
        ('Show: Season 2: Name (Episode 5)', 'Show', 2.005),
        (
            'Star Trek: Picard: Season 2: Part 1 & 2 (Episode 5)',
            'Star Trek: Picard',
            2.005,
        ),
        ('Lupin: Part 2: Chapter 6 (Episode 1)', 'Lupin', 2.001),
        ('Maid: Limited Series: Sea: Glass (Episode 3)', 'Maid', 1.003),
        ('Lost Season 2, Episode 10', 'Lost', 2.01),
        ('Lost: Episode #2.10', 'Lost', 2.01),
        ('Lost - Folge 2.03', 'Lost', 2.003),
        ('Lost, Episode 12.5', 'Lost', 12.5),
        ('Reef Vol. 4 Ch. 31', 'Reef', 4.031),
        ('Reef Vol.4 Chap.31.5 - Extra', 'Reef', 4.0315),
        ('Reef v04 c031', 'Reef', 4.031),
        ('Reef n°7 /', 'Reef', 7),
        ('Haikyu!! 2nd Season', 'Haikyu!!', 2),
        ('Lost: The Complete Third Season', 'Lost', 3),
    ],
)
def test_stated_forms(title, series, position):
    assert places([title]) == [(series, position)]


@pytest.mark.parametrize(
    'titles',
    [
        ['Trilogy (The Hunger Games, #1-3)', 'Plays (Theban Plays, #1\u20133)'],
        ['Stories (Selection, #0.5, 2.5)', 'Boxed Set (Dune, #1)'],
        ['Bleach, Vol. 1-3', 'Wreck (Books 1-13)', 'Kill Bill: Vol. 1 & 2'],
        ['Hamlet (1948)', 'Hamlet (1996)', 'Hamlet', 'Hamlet'],
        ['Apollo', 'Apollo 11', 'Apollo 13 (1995)', 'Apollo 18'],
        ['Fahrenheit', 'Fahrenheit 451', 'Fahrenheit 9/11'],
        ['Henry', 'Henry IV', 'Henry V', 'Richard', 'Richard II', 'Richard III'],
        ['World War I', 'World War II'],
        ['Super (2010)', 'Super 8 (2011)', 'Malcolm', 'Malcolm X'],
        ['Saturn 3 (1980)', 'Saturn (1999)'],
        ['Rocky II', 'Rocky II'],
        ['Boot (Black, 8)', 'Boot (Black, 9)', 'Rome (1, 1999)', 'Cam T5'],
        ['Polish #82 Black', 'Polish #83 Red'],
        ['Gate (PlayStation 2)', 'Moon (PlayStation 3)'],
        ['Soap - Set of 2', 'Comb - Set of 3', 'Cup (Pack of 2)', 'Pan (Pack of 3)'],
        ['Blade Runner', 'Blade Runner 2049'],
        ['#GIRLBOSS', 'Learning (with C# 5)', 'Love Potion #9 (1992)'],
        ['The Part I Hate', 'Départ 2', 'Book 2', '(#2)'],
        ['Show: Season 1: Pilot', 'Show: Season 1: Other', 'Show: Season 2: Third'],
        ['Moor: A (Episode 1)', 'Moor: B (Episode 1)'],
        ['Pip and the Key (Book 1)', 'Pip and the Moon (Book 2)', 'Pip and the Moon'],
        ['Gate (Volume 3)', 'Moon (Band 2)', 'Key (#2)', 'Sea (Book 2 of 3)', 'Up (2)'],
        ['Gate (Spanish Edition) (Volume 1)', 'Moon (Spanish Edition) (Volume 2)'],
        ['Gate (Roman, Band 1)', 'Moon (Roman, Band 2)', 'Key (Kindle) (Book 1)'],
        ['Gate (Noon Book Club #1)', 'Moon (Noon Book Club #2)'],
        ['Gate (Harbor Classics, No. 7)', 'Moon (Harbor Classics, No. 8)'],
        ['Gate (Tender Hearts #349)', 'Moon (Tender Hearts #412)', 'Mascara #302'],
        ['Gate (The Knights&#146; Tales)', 'Nocturne (Op. 9, No. 2)'],
        ['A (Ring, #1)', 'B (Ring, #2)', 'C (Ring, #1)', 'D (Ring, #2)', 'E (Ring #3)'],
        ['', None, np.nan, 1984, 'x' * 10_000 + ' (Long, #1)'],
    ],
)
def test_standalone(titles):
    assert places(titles) == [None] * len(titles)


@pytest.mark.parametrize(
    'titles',
    [
        ['Rocky', 'Rocky II', 'Rocky III', 'Rocky IV', 'Rocky V'],
        ['Toy Story (1995)', 'Toy Story 2 (1999)'],
        ['Godfather, The (1972)', 'Godfather: Part II, The (1974)'],
        ['The Terminator (1984)', 'Terminator 2: Judgment Day (1991)'],
        ['Omen, The (1976)', 'Damien: Omen II (1978)'],
        ['The Jungle Book (1967)', 'The Jungle Book 2 (2003)'],
        ['Star Trek: The Motion Picture (1979)', 'Star Trek II: Khan (1982)'],
        ['Dune (Unabridged)', 'Dune Messiah (Dune, #2)'],
        ['Open Season (2006)', 'Open Season 2 (2008)'],
        ['Naruto T01', 'Naruto T02'],
        ['Bay: A Sea Story (Volume 1)', 'Bay 2: A Sea Story (Volume 2)'],
        ['Les Ombres', 'Les Ombres T2 /', 'Les Ombres T3 : Brume', 'Les Ombres T4'],
        ['Les Écrins n°1', 'Les Ecrins N° 2', 'Les Écrins nº3'],
        ['Les Ombres t1, Brume', 'Les Ombres T 2 Givre', 'Les Ombres Tome 3 Nuit'],
        ['Les Ombres : saison 1 / Anne Roy', 'Les Ombres : saison 2 / Anne Roy'],
        ['Brume (Les Ombres, 1)', 'Givre (Les Ombres, 2) /'],
        ['Les Ombres : saison 1 : Brume /', 'Les Ombres : saison 2 : Givre /'],
        ['Gate: Ida Holm #1', 'Moon - Ida Holm, Vol. 2', 'Key: Ida Holm 3'],
        [
            'Gate: An Ida Holm Thriller, Book 1',
            'Moon (Ida Holm Mysteries, 2)',
            'Key: Ida Holm #3',
            'Well: An Ida Holm Novel (Volume 4)',
            'Fog (The Ida Holm Saga Book 5)',
            'Ice (Ida Holm 6)',
            'Sun: A DI Ida Holm Crime Story, Book 7',
            'Nebel: Ein Ida-Holm-Krimi, Band 8',
        ],
        ['Night Tram', 'Night Tram 2'],
        ['Talisman (Volume 1)', 'Talisman (Volume 2)'],
        ['Sin City: Gate (Book 1)', 'Sin City: Moon (Book 2)'],
        ['Gate (Deep Wood) (Volume 1)', 'Moon (Deep Wood) (Volume 2)'],
        ['Gate (Deep Wood ; 1)', 'Moon (Deep Wood ; 2)'],
        ['Bleach. 1, Gate / Tite Kubo', 'Bleach. 2 / Tite Kubo'],
        ["Gate: Book One of 'The Sky Mill' (Sky Mill)", 'Moon (The Sky Mill, Book 2)'],
        ['Gate (Nightshade, #1)', 'Moon (A Nightshade Novel, Book 2)'],
        ['The Lost Library (The Lost Library, #1)', 'Moon (The Lost Library, #2)'],
        ['Haikyu!!', 'Haikyu!! 2nd Season', 'Haikyu!! Season 3'],
        ['A (The Dark-Hunter, #1)', 'B (dark hunter #2)', 'Dark Hunter Series, Book 3'],
    ],
)
@pytest.mark.parametrize('step', [1, -1])
def test_one_series(titles, step):
    names, positions = zip(*places(titles[::step])[::step])
    assert len(set(names)) == 1
    assert positions == tuple(range(1, len(titles) + 1))


def test_sequels_follow_the_latest_film_before_them():
    titles = ['Fly (1958)', 'Fly (1986)', 'Fly II (1989)', 'Fly (2020)']
    assert places(titles) == [None, ('Fly', 1), ('Fly', 2), None]
    titles = ['Eve (1978)', 'Eve II (1981)', 'Eve (2007)', 'Eve II (2009)']
    assert places(titles) == [
        ('Eve (1978)', 1),
        ('Eve (1978)', 2),
        ('Eve (2007)', 1),
        ('Eve (2007)', 2),
    ]


def test_a_column_of_years_tells_only_remakes_apart():
    films = {
        'title': ['Fly', 'Fly', 'Fly II', 'The Fly'],
        'Year': [1958, 1986, 1989, 2020],
    }
    assert places(films) == [None, ('Fly', 1), ('Fly', 2), None]
    assert [at for _, at in places(films, ['Ann Lee'] * 4)] == [1, 1, 2, 1]
    reissued = {'title': ['Fly', 'Fly II'], 'year': [2001, 1989]}
    assert places(reissued) == [('Fly', 1), ('Fly', 2)]


def test_like_names_stay_apart_if_their_numbers_or_authors_clash():
    titles = ['Gate (Rift Saga, #1)', 'Moon (Rift Cycle, #1)', 'Key (Rift Cycle, #2)']
    assert [x for x, _ in places(titles)] == ['Rift Saga', 'Rift Cycle', 'Rift Cycle']
    assert [x for x, _ in places(titles[::2], [*'AB'])] == ['Rift Saga', 'Rift Cycle']
    assert [x for x, _ in places(titles[::2])] == ['Rift Saga', 'Rift Cycle']
    assert [x for x, _ in places(titles[::2], [*'AA'])] == ['Rift Saga'] * 2
    titles = [f'{hero}: Year One, Vol. {n}' for hero in ('Fox', 'Owl') for n in (1, 2)]
    assert len({name for name, _ in places(titles)}) == 2


@pytest.mark.parametrize(
    ('titles', 'positions'),
    [
        (['Bay: Chapter Two: Net', 'Bay: Bay 2: Chapter One: Fog'], [1.002, 2.001]),
        (['Bay, Episode 9', 'Bay S02E01', 'Bay S02E02'], [1.009, 2.001, 2.002]),
        (['Bay Vol. 4 Ch. 31', 'Bay Ch. 32'], [4.031, 4.032]),
        (['Bay S01E01 - Fog - pt1', 'Bay S01E01 - Fog - pt2'], [1.00101, 1.00102]),
        (['Bay S01E01a', 'Bay S01E01b', 'Bay S01E02a'], [1.00101, 1.00102, 1.002]),
        (['Bay - 1x01 - Fog', 'Bay - 1x01 - Fog (2)'], [1.00101, 1.00102]),
        (['Bay S1 Ep 1_pt1', 'Bay S1 Ep 1 (2/2)'], [1.00101, 1.00102]),
        (['Bay.S01E01.CD1', 'Bay.S01E01.CD2'], [1.00101, 1.00102]),
        (
            [f'Bay Season 1 Episode 1, Part {x}' for x in ('I', 'II')],
            [1.00101, 1.00102],
        ),
        (['Bay S01E01 Fog, Part 1', 'Bay S01E02 Fog, Part 2'], [1.001, 1.002]),
        (['Bay.S01E01.720p', 'Bay.S01E01.1080p'], [1.001, 1.001]),
    ],
)
def test_one_show(titles, positions):
    assert places(titles) == [('Bay', position) for position in positions]


def test_further_series_have_the_names_of_the_catalogue():
    titles = ['Gate (the witches, #1; Disc, #4; Cats #2.5)', 'Moon (Disc, #5)']
    titles += ['Key (Disc, #6; Old Classics #9)', 'Well (Witches, #2)', 'Up (Cats, #1)']
    table = series_from_titles(titles, [*'AAAAB'])
    assert table['other_series'].dropna().to_dict() == {0: 'Witches #1; Cats (A) #2.5'}


def test_a_namesake_does_not_join_a_series_that_has_its_first():
    assert places(['Twilight', 'Twilight (Twilight, #1)']) == [None, ('Twilight', 1)]


def test_a_film_is_no_episode_of_its_show():
    assert places(['Fargo', 'Fargo S02E01']) == [None, ('Fargo', 2.001)]


def test_the_larger_of_two_series_wins():
    titles = ['Mort (Death, #1; Discworld, #4)', 'Eric (Discworld, #9)']
    assert places(titles) == [('Discworld', 4), ('Discworld', 9)]


def test_episodes_sort_in_order():
    numbers = [(1, 2), (1, 10), (1, 100), (1, 1200), (2, 1), (10, 1)]
    table = series_from_titles([f'Show S{s:02}E{e:02}' for s, e in numbers])
    assert (np.diff(table['position']) > 0).all()


def test_authors_keep_namesakes_apart():
    titles = ['A (Sweet, #1)', 'B (Sweet, #2)', 'C (Sweet, #1)', 'D (Sweet, #3)']
    assert places(titles, ['Ann Lee', 'Ann Lee', 'Bo Ray', 'Bo Ray']) == [
        ('Sweet (Ann Lee)', 1),
        ('Sweet (Ann Lee)', 2),
        ('Sweet (Bo Ray)', 1),
        ('Sweet (Bo Ray)', 3),
    ]
    (first, _), (second, _) = places(['Poems, Vol. 1', 'Poems, Vol. 2'], ['A', 'B'])
    assert first != second
    assert places(['Saturn', 'Saturn 2'], ['Ann Lee', 'Bo Ray']) == [None, None]


@pytest.mark.parametrize(
    'authors',
    [
        ['Ann Lee, Bo Ray', 'Bo Ray & Ann Lee'],
        ['Ann Lee', 'Cy Fox, Ann Lee (Editor)'],
        ['Lee, Ann', 'ANN LEE'],
        ['J.K. Pré', 'J. K. Pre'],
        ['Ann Lee', None],
    ],
)
def test_editions_that_share_an_author_stay_together(authors):
    assert places(['A (Sea, #1)', 'B (Sea, #1)'], authors) == [('Sea', 1)] * 2


def numbered(name, numbers):
    return [f'Title {chr(65 + at)}x ({name}, #{n})' for at, n in enumerate(numbers)]


@pytest.mark.parametrize('authors', ['AB', 'AAB', 'AAABC', 'ABCABC', 'ABCDEFGAABC'])
def test_others_may_continue_a_series(authors):
    numbers = range(1, len(authors) + 1)
    found = places(numbered('Clues', numbers), [*authors])
    assert found == [('Clues', n) for n in numbers]


@pytest.mark.parametrize('authors', ['ABC', 'ABCA', 'ABCDEFGHIJKL' * 2])
def test_a_list_of_many_authors_is_no_series(authors):
    titles = numbered('Harbor Reads', range(1, len(authors) + 1))
    assert places(titles, [*authors]) == [None] * len(authors)


def test_a_list_takes_no_volume_from_its_series():
    titles = ['A (Reads, #1; Sea, #2)', 'B (Reads, #2)', 'C (Reads, #3)']
    assert places(titles, [*'ABC']) == [('Sea', 2), None, None]


def test_many_namesakes_are_no_list():
    found = places(numbered('Legacy', [1, 2] * 12), sorted('ABCDEFGHIJKL' * 2))
    assert len({name for name, _ in found}) == 12


def test_one_author_may_write_about_a_book_club():
    titles = numbered('Noon Book Club', [1, 2])
    assert [at for _, at in places(titles, ['Ann', 'Ann'])] == [1, 2]
    assert places(titles, ['Ann', 'Bo']) == [None, None]


def test_a_first_volume_is_no_strangers_namesake():
    for strangers in [['Fever (Chemical Garden)'], ['Fever', 'The Fever']]:
        assert not any(places([*strangers, 'Moon (Fever, #2)'])[:-1])
    found = places(['Fever', 'Fever', 'Moon (Fever, #2)'], ['Ann'] * 3)
    assert [at for _, at in found] == [1, 1, 2]


@pytest.mark.parametrize(
    ('rivals', 'positions'),
    [
        (['Gate (Sea, #1)', 'The Gate: Graphic Novel (Sea, #1)'], [1, 1]),
        (['Pip and the Old Stone (Sea #1)', 'Pip and the Odd Stone (Sea #1)'], [1, 1]),
        (
            ['Sea, Vol. 1', 'Sea, Vol. 1: Gate', 'Sea, Vol. 1: Deluxe Edition'],
            [1, 1, 1],
        ),
        (['Gate (Sea, #1)', 'Moon (Sea, #1)'], [None, None]),
        (['Sea 1', 'Sea 1: Maps', 'Sea 1: Songs'], [1, None, None]),
        (['Gate, Part 1 (Sea, #1)', 'Gate, Part 2 (Sea, #1)'], [1.001, 1.002]),
        (['Sea: Part 1 Volume 1', 'Sea: Part 1 Volume 2'], [1.001, 1.002]),
        (
            ['Gate (Sea, #1)', 'Gate (Sea, #1, Part 1)', 'Gate (Sea, #1, Part 2)'],
            [1, None, None],
        ),
    ],
)
def test_only_editions_share_a_position(rivals, positions):
    form = 'Sea {}' if rivals[0] == 'Sea 1' else 'Key (Sea, #{})'
    found = places([*rivals, form.format(2), form.format(3)])
    assert [place and place[1] for place in found] == [*positions, 2, 3]


def test_a_table_keeps_its_rows_and_columns():
    items = pd.DataFrame(
        {'item': ['007', 'NA'], 'title': ['Up', 'Up 2'], 'price': [1, 2]}, index=[5, 5]
    )
    table = series_from_titles(items)
    assert list(items) == ['item', 'title', 'price']
    assert table.drop(columns=['series', 'position']).equals(items)
    assert table['position'].tolist() == [1, 2]


@pytest.mark.parametrize(
    ('items', 'authors'),
    [
        ({'item': [1, 0, 2], 'title': ['Up', 'Up 2', 'Up 3']}, ['A', 'A', 'B']),
        ({1: 'Up', 0: 'Up 2', 2: 'Up 3'}, {2: 'B', 0: 'A', 1: 'A'}),
        (pd.Series(['Up', 'Up 2', 'Up 3'], [1, 0, 2]), pd.Series([*'BAA'], [2, 1, 0])),
        (
            pd.DataFrame({'item': [1, 0, 2], 'title': ['Up', 'Up 2', 'Up 3']}),
            pd.Series([*'AAB']),
        ),
    ],
)
def test_input_forms(items, authors):
    table = series_from_titles(items, authors)
    assert table['item'].tolist() == [1, 0, 2]
    assert table['position'].fillna(0).tolist() == [1, 2, 0]


def test_no_titles():
    assert list(series_from_titles([])) == ['item', 'title', 'series', 'position']


def test_bad_input():
    with pytest.raises(ValueError, match="no column 'title'"):
        series_from_titles({'item': [1], 'name': ['Up']})
    with pytest.raises(ValueError, match='table or a list'):
        series_from_titles('Rocky II')
    with pytest.raises(ValueError, match='1 entries for 2 titles'):
        series_from_titles(['Up', 'Up 2'], ['Ann'])


PIECES = [*'()[]#,:;-. ', ' ', ' ', 'Up', ' 2', '1.5', ' II', ' V\u0131', ' Villa', '٣']
PIECES += [
    'Part ',
    ' Book',
    'Season',
    ' Episode 3',
    'S01E02',
    ', The',
    ' (1999)',
    ' of',
    '第',
    '巻',
    ' 2. Band',
    '(Folge 1)',
    ' 上',
    ' İ',
]


@settings(max_examples=80)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map(''.join)))
def test_any_text_gives_a_named_place_or_none(titles):
    for name, position in filter(None, places(titles)):
        assert name.strip()
        assert 0 <= position < np.inf


def test_words_that_start_like_numerals():
    assert places(['Up Season Villains Episode 3']) == [('Up Season Villains', 3)]
    assert places(['Up, Part V\u0131']) == [('Up', 6)]


def test_ml_1m_precision_and_recall(real_data):
    lines = (real_data / 'ml-1m/movies.dat').read_text('latin-1').splitlines()
    titles = {int(line.split('::')[0]): line.split('::')[1] for line in lines}
    truth = pd.read_csv(real_data / 'ml-1m/series.csv', index_col='movie_id')
    found = series_from_titles(titles).set_index('item').loc[truth.index]

    def ordered_pairs(table):
        return {
            (a, b)
            for _, films in table.groupby('series')
            for (a, i), (b, j) in permutations(films['position'].items(), 2)
            if i < j
        }

    true, linked = ordered_pairs(truth), ordered_pairs(found)
    assert len(true) == 613
    assert len(linked & true) >= 0.97 * len(linked)
    assert len(linked & true) >= len(true) / 3


def test_goodbooks_authors_split_only_namesakes(real_data):
    books = pd.read_csv(real_data / 'goodbooks/books.csv', index_col='book_id')
    table = series_from_titles(books['title'], books['authors']).set_index('item')

    def count_series(name):
        rows = table['title'].str.contains(rf'\({name},? #')
        return table['series'][rows].nunique()

    for name in ['Dune Chronicles', 'Jason Bourne', 'Millennium', 'The 39 Clues']:
        assert count_series(name) == 1
    for name in ['The Hollows', 'Private', 'The Secret']:
        assert count_series(name) == 2

    ratings = pd.read_csv(real_data / 'goodbooks/ratings.csv')
    series = ratings['book_id'].map(table['series'])
    assert (series == series.groupby(ratings['user_id']).shift()).mean() > 0.119
