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


def test_seasons_and_episodes(write):
    path = write('item,series,season,episode\na,Lost,1,24\nb,Lost,2,1\n')
    assert read_items(path)['position'].tolist() == [1.024, 2.001]


def test_a_series_needs_positions(write):
    path = write('item,title,series\n1,Rocky,Boxing\n2,Rocky II,Boxing\n')
    with pytest.raises(ValueError, match=r"'Boxing' has no position.*--position"):
        read_items(path)
    assert read_items(path, series='')['position'].tolist() == [1, 2]
    with pytest.warns(UserWarning, match='standalone, first row 3'):
        items = read_items(write('item,series,position\n1,A,1\n2,A,\n'))
    assert rows(items) == [['1', 'A', 1], ['2', None, None]]


def test_an_item_has_one_place(write):
    with pytest.raises(ValueError, match=r"row 3.*'1' already has another series"):
        read_items(write('item,series,position\n1,A,1\n1,B,1\n'))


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
    assert rows(items.drop(columns='title'))[1] == [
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
