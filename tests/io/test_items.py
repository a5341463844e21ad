import pandas as pd
import pytest

from torch_geometric_hsal.io import read_events, read_items, series_from_titles


def rows(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def test_series_ids_in_the_log(write):
    path = write(
        'user_id,item_id,time,item_series_id\n'
        '1,5,1,SB12\n1,6,2,Series_21_P6\n2,7,3,Series 21_P7\n2,6,4,Series 21_P6\n'
    )
    assert read_events(path).attrs['report']['has_series']
    assert rows(read_items(path)) == [['5', None, None], ['6', '21', 6], ['7', '21', 7]]


@pytest.mark.parametrize('heading', ['Title', 'Book'])
def test_a_log_of_titles_works_alone(write, heading):
    first, second = 'Dune (Dune, #1)', 'Messiah (Dune, #2)'
    path = write(f'id;user;{heading}\n1;a;{first}\n2;a;{second}\n3;b;{first}\n')
    events = read_events(path)
    assert events['item'].tolist() == [first, second, first]
    assert events.attrs['report']['has_titles']
    assert rows(read_items(path)) == [
        [first, first, 'Dune', 1],
        [second, second, 'Dune', 2],
    ]


def test_series_table(write):
    path = write(
        'ID;Name;Series;Volume;Brand;Available From\n'
        '007;A;NA;Book 1;Acme, Inc.;2021-03-14\n008;B;NA;2,5;;\n009;C;n/a;;;NULL\n'
    )
    assert rows(read_items(path)) == [
        ['007', 'A', 'NA', 1, 'Acme, Inc.', 1615680000],
        ['008', 'B', 'NA', 2.5, None, None],
        ['009', 'C', None, None, None, None],
    ]


@pytest.mark.parametrize(
    ('season', 'episode'),
    [
        ('season', 'episode'),
        ('aired_season', 'aired_episode'),
        ('Season #', 'number'),
        ('Staffel', 'Folge'),
        ('ParentIndexNumber', 'IndexNumber'),
    ],
)
def test_seasons_and_episodes(write, season, episode):
    path = write(
        f'item,series,dvd_season,season_id,{season},{episode}\n'
        'a,Lost,3,7,1,24\nb,Lost,3,8,S02,E01\nc,Lost,3,9,Specials,1\nd,Sea,1,5,1,1000\n'
    )
    items = read_items(path, position=episode)
    assert items['position'].tolist() == [1.024, 2.001, 0.001, 1.1]


def test_a_season_that_was_not_read_before_is_not_read_later(write):
    path = write('item,series,season,number\na,Lost,2,25\n')
    first = read_items(path).attrs['report']['columns']
    assert read_items(path, earlier_columns=first)['position'][0] == 2.025
    del first['season']
    assert read_items(path, earlier_columns=first)['position'][0] == 25
    assert (
        read_items(write('item,series,season,number\na,Lost,Fall,2\n'))['position'][0]
        == 2
    )


def test_parts_with_one_number_follow_each_other(write):
    path = write(
        'item,title,series,season,episode\na,Fog pt1,Bay,1,1\nb,Fog pt2,Bay,1,1\n'
        'c,"Ice, Part 1",Bay,1,2\nd,Ice (HD),Bay,1,2\n'
    )
    assert read_items(path)['position'].tolist() == [1.00101, 1.00102, 1.002, 1.002]


@pytest.mark.parametrize(
    'form',
    [
        *('{} (book {})', '{} #{}', '{}, Book {}', '{} ; {}', '{} ; v. {}.', '{} [{}]'),
        *('{} ({})', '{} {}', '{} - Band {}', '{} (#{})', 'Book {1} of {0}'),
    ],
)
@pytest.mark.parametrize('name', ['Holm', 'Area 51 Files'])
def test_a_number_in_the_series_cell(write, form, name):
    lines = [f'{n},"{form.format(name, n)}"\n' for n in (2, 11)]
    items = read_items(write('item,series\n' + ''.join(lines) + '0,\n'))
    assert rows(items) == [['2', name, 2], ['11', name, 11], ['0', None, None]]


def test_a_number_may_belong_to_the_name_of_the_series(write):
    path = write(
        'item,series,volume\na,Sea (book 1),1\nb,Zone 1,1\nc,"Sky, Part 2",1\n'
    )
    assert read_items(path)['series'].tolist() == ['Sea', 'Zone 1', 'Sky, Part 2']
    with pytest.raises(ValueError, match="'Zone 1' has no position"):
        read_items(write('item,series\na,Zone 1\nb,Zone 1\nc,Zone 2\nd,Zone 2\n'))


@pytest.mark.parametrize(
    'text',
    [
        'item,series\na,"Disc (book 4), Death (book 1.5)"\n',
        'item,series\na,"Disc #4, Death #1.5"\n',
        'item,series\na,Disc ; 4 | Death ; 1.5\n',
        'item,series,position\na,Disc,4\na,Death,1.5\n',
        'item,series,position,other_series\na,Disc,4,Death #1.5\n',
    ],
)
def test_an_item_in_two_series(write, text):
    items = read_items(write(text), include='others')
    assert rows(items) == [['a', 'Disc', 4, 'Death #1.5']]


@pytest.mark.parametrize(
    ('heading', 'day', 'include'),
    [('Year', '', ()), ('year', '', 'others'), ('release_date', '-06-01', 'others')],
)
def test_a_remake_is_no_edition(write, heading, day, include):
    films = [('Fly', 1958), ('Fly II', 1959), ('The Fly', 1986)]
    lines = [f'{year},{title},{year}{day}\n' for title, year in films]
    items = read_items(
        write(f'item,title,{heading}\n' + ''.join(lines)), include=include
    )
    assert items['position'].fillna(0).tolist() == [1, 2, 0]
    assert items['year'].tolist() == [1958, 1959, 1986]


def test_a_series_needs_positions(write):
    path = write('item,title,series\n1,Rocky,Boxing\n2,Rocky II,Boxing\n')
    with pytest.raises(ValueError, match=r"'Boxing' has no position.*--position"):
        read_items(path)
    assert read_items(path, series='')['position'].tolist() == [1, 2]
    with pytest.warns(UserWarning, match='standalone, first row 3'):
        items = read_items(write('item,series,position\n1,A,1\n2,A,\n'))
    assert rows(items) == [['1', 'A', 1], ['2', None, None]]


def test_an_item_has_one_place_in_a_series(write):
    with pytest.raises(ValueError, match=r"row 3.*'1' already has another position"):
        read_items(write('item,series,position\n1,A,1\n1,A,2\n'))


@pytest.mark.parametrize(
    'first_of',
    [
        {'Ann Lee, Bo Ng': 'Ann Lee', 'Homer, Bo Ng': 'Homer', 'A. Ek, B. Ek': 'A. Ek'},
        {
            'Lee, Ann': 'Lee, Ann',
            'Le Guin, Ursula K.': 'Le Guin, Ursula K.',
            'Lee, Bo; Ek, Al': 'Lee, Bo',
            '': None,
        },
        {'': None},
    ],
)
def test_first_author(write, first_of):
    lines = [f'{n},"{authors}"\n' for n, authors in enumerate(first_of)]
    items = read_items(write('item,authors\n' + ''.join(lines)))
    assert [group for _, group in rows(items)] == list(first_of.values())


def test_only_a_release_date_is_a_release(write):
    path = write('item,publication_year\na,2021\n')
    assert 'release' not in read_items(path)
    assert read_items(path, release='publication_year')['release'][0] == 1609459200


@pytest.mark.parametrize('index', [False, True])
def test_a_table_from_titles_reads_back(tmp_path, index):
    table = series_from_titles(
        pd.DataFrame(
            {
                'item': ['01', 'NA', '3', '4'],
                'title': ['A (None, #0)', 'B (None, #2.5)', 'Hamlet', 'Lost S02E05'],
                'group': ['Ann Lee, Bo Ng', 'Ann Lee', None, None],
            }
        )
    )
    table.to_csv(tmp_path / 'series.csv', index=index)
    assert rows(read_items(tmp_path / 'series.csv')[table.columns]) == rows(table)


def test_goodbooks(real_data, tmp_path):
    items = read_items(real_data / 'goodbooks/books.csv')
    assert len(items) == 10_000
    assert rows(items[['item', 'series', 'position', 'group']])[1] == [
        '2',
        'Harry Potter',
        1,
        'J.K. Rowling',
    ]
    items[:1000].to_csv(tmp_path / 'items.csv', index=False)
    pd.testing.assert_frame_equal(read_items(tmp_path / 'items.csv'), items[:1000])


@pytest.mark.parametrize(
    ('name', 'count', 'item', 'title'),
    [
        ('ml-1m/movies.dat', 3883, '73', 'Misérables, Les (1995)'),
        ('ml-100k/u.item', 1682, '543', 'Misérables, Les (1995)'),
        ('ml-latest-small/movies.csv', 9742, '73', 'Misérables, Les (1995)'),
    ],
)
def test_movielens(real_data, name, count, item, title):
    items = read_items(real_data / name).set_index('item')
    assert list(items.columns) == ['title', 'series', 'position']
    assert (len(items), items['title'][item]) == (count, title)


@pytest.mark.parametrize('footer', ['```', '(1 row)', 'Total: 1', '1 row selected.'])
def test_a_footer_is_no_item(write, footer):
    with pytest.warns(UserWarning, match='left out the last row'):
        items = read_items(write(f'item,title\n1,Dune\n{footer}\n'))
    assert items['item'].tolist() == ['1']


def test_two_spellings_of_a_series_are_pointed_out(write):
    path = write('item,series,position\n1,Dune,1\n2,dune.,\uff12\n')
    with pytest.warns(UserWarning, match=r"'dune\.' in row 3 and 'Dune'"):
        assert rows(read_items(path)) == [['1', 'Dune', 1], ['2', 'dune.', 2]]


@pytest.mark.parametrize('heading', ['Withdrawn', 'Date Withdrawn', 'discontinued'])
def test_withdrawn_is_a_yes_a_no_or_a_date(write, heading):
    day = pd.Timestamp('2024-03-14')
    cells = {'Y': True, 'TRUE': True, '1': True, 'x': True, '14/03/2024': day}
    cells |= dict.fromkeys(['', 'no', '0', 'N/A', '0000-00-00'], False)
    cells['31/12/9999'] = pd.Timestamp('9999-12-31')
    lines = [f'b{k},{cell}' for k, cell in enumerate(cells)]
    items = read_items(write('\n'.join([f'item,{heading}', *lines])))
    assert items['withdrawn'].tolist() == [*cells.values()]


def test_a_title_is_withdrawn_with_its_last_copy(write):
    path = write('item,withdrawn\na,1\na,0\nb,1\nb,1\nc,2024-03-14\nc,2020-01-01\n')
    assert read_items(path)['withdrawn'].tolist() == [
        False,
        True,
        pd.Timestamp('2024-03-14'),
    ]


def test_withdrawn_is_not_guessed(write):
    with pytest.raises(ValueError, match=r"row 3, column 'withdrawn': 'maybe' is not"):
        read_items(write('item,withdrawn\na,yes\nb,maybe\n'))
    enrolments = write('student_id,course_id,withdrawn\nann,a,yes\nbob,b,no\n')
    assert 'withdrawn' not in read_items(enrolments)
