"""Which column is taken where several could be, and what is said about it."""

import warnings

import pandas as pd
import pytest

from torch_geometric_hsal.io import read_events, read_items

DAY = 1615680000  # 14 March 2021
SHELF = """Title,Date Added,Date Read,Exclusive Shelf
Emma,2021/03/01,2021/03/14,read
Mort,2021/03/02,,read
Ubik,2021/03/03,2021/03/15,read
Kim,2021/03/04,,to-read
Nana,2021/03/05,,to-read
"""
READ = {'user': '', 'keep': 'Exclusive Shelf=read'}
PLAYS = 'user,artist,track\na,Ash,Intro\na,Elm,Intro\na,Elm,Coda\n'


def read(path, reader=read_events, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        frame = reader(path, **options)
    return frame, '\n'.join(str(warning.message) for warning in caught)


def days(events):
    return dict(zip(events['item'], (events['time'] - DAY) // 86400 + 14))


@pytest.mark.parametrize(
    ('worse', 'better', 'cells'),
    [
        ('Date', 'Watched Date', '2022-01-01,2021-03-14'),
        ('Date Added', 'Last Date Read', '2022-01-01,2021-03-14'),
        ('created_at', 'Date Read', '2022-01-01 10:00:05,14/03/2021'),
        ('timestamp', 'Viewed On', '1700000005,2021-03-14'),
        ('date', 'played_at', '2021-03-14,2021-03-14 00:00:05'),
        ('date', 'Event Time', '2021-03-14,1615680005'),
        ('Order Date', 'created_at', '03/14/2021,2021-03-14 00:00:05'),
        ('Date Read', 'Date Added', ',2021-03-14'),
        ('timestamp', 'date', 'NULL,2021-03-14'),
        ('Gelesen am', 'Date', '01.01.2022,14.03.2021'),
    ],
)
def test_the_better_time_is_taken_and_the_other_named(write, worse, better, cells):
    events, said = read(write(f'user,item,{worse},{better}\na,b,{cells}\n'))
    assert events.attrs['report']['columns']['time'] == better
    assert events['time'][0] in (DAY, DAY + 5)
    assert f'took {better!r} as the time, over {worse!r}; time= (--time)' in said


@pytest.mark.parametrize('other', ['Due Date,2021-04-14', 'played,3', 'time,00:45 h'])
def test_what_cannot_be_the_time_is_no_rival(write, other):
    heading, cell = other.split(',')
    events, said = read(write(f'user,item,date,{heading}\na,b,2021-03-14,{cell}\n'))
    assert (events['time'][0], said) == (DAY, '')


def test_large_numbers_are_no_dates(write):
    rows = [f'a,{n},2021-03-14,{n * 10**8 + 5},{2 * 10**9 + n}\n' for n in (0, 0, 2)]
    events, _ = read(write('user,item,date,Playtime,Order\n' + ''.join(rows)))
    assert events['time'].tolist() == [DAY] * 3


def test_a_given_pattern_picks_the_column_that_it_fits(write):
    path = write('user,item,date,Date Read\na,b,14032021,2020-01-01\n')
    assert read(path, time_format='%d%m%Y')[0]['time'][0] == DAY


def test_undated_books_stay_seen(write):
    path = write(SHELF)
    events, said = read(path, **READ)
    assert days(events) == {'Mort': 2, 'Emma': 14, 'Ubik': 15}
    assert "1 row(s) without a 'Date Read' take their 'Date Added'" in said
    for undated, day in (('date added', 2), ('2021-03-01', 1)):
        events, said = read(path, time='Date Read', undated=undated, **READ)
        assert (days(events)['Mort'], said) == (day, '')
    for options in ({'time': 'Date Read'}, {'undated': ''}):
        with pytest.raises(ValueError, match=r'row 3.*--undated.*--drop'):
            read(path, **options, **READ)


def test_wishes_have_no_say_in_the_choice_of_the_time(write):
    assert days(read(write(SHELF), user='')[0]) == {'Mort': 2, 'Emma': 14, 'Ubik': 15}


@pytest.mark.parametrize('gap', ['', 'N/A', '"="""""'])
def test_a_mostly_empty_id_loses_to_the_title(write, gap):
    path = write(f'user,ISBN,Title\na,{gap},Emma\nb,{gap},Emma\nb,0441,Dune\n')
    events, said = read(path)
    assert events['item'].tolist() == ['Emma', 'Emma', 'Dune']
    assert "took 'Title' as the item, over 'ISBN'" in said
    assert read_items(path)['item'].tolist() == ['Emma', 'Dune']


def test_an_id_with_a_few_gaps_names_the_fuller_column(write):
    events, said = read(write('user,ISBN,Title\na,,Emma\nb,1,Kim\nb,2,Dune\n'))
    assert events['item'].tolist() == ['1', '2']
    assert "(--item) 'Title' has more" in said


def test_in_one_persons_export_a_name_is_a_title(write):
    path = write('Date,Name\n2021-03-14,Rocky\n2021-03-15,Rocky II\n')
    assert read_events(path, user='').attrs['report']['has_titles']
    assert read_items(path, item='Name')['position'].tolist() == [1, 2]


@pytest.mark.parametrize(
    ('headings', 'marks', 'apart'),
    [
        ('track,artist', ['Ash', 'Elm'], True),
        ('Title,Author', ['Ann Lee', 'Bo Lee'], True),
        ('Title,Show', ['Lost', 'Glee'], True),
        ('Title,Show', ['Tides', 'Tides: Origins'], True),
        ('Film,Year', ['1984', '2021'], True),
        ('Film,Director', ['Ann Lee', 'Bo Ng'], True),
        ('Title,Author', ['Ann Léa', '"LEA, Ann"'], False),
        ('Title,Author', ['Ann Lee', 'Ann Lee & Bo Ng'], False),
        ('Title,Author', ['Ann Lee', ''], False),
        ('Title,Year', ['2022', '2023'], False),  # the years of the events
    ],
)
def test_namesakes(write, headings, marks, apart):
    rows = [f'a,202{n}-01-01,Intro,{mark}\n' for n, mark in enumerate(marks, 2)]
    path = write(f'user,date,{headings}\n' + ''.join(rows))
    expected = [f'Intro ({mark})' if apart else 'Intro' for mark in marks]
    events, said = read(path)
    assert events['item'].tolist() == expected
    assert ('--namesakes' in said) == apart
    items, _ = read(path, read_items)
    assert (set(items['item']), set(items['title'])) == (set(expected), {'Intro'})
    assert set(read_events(path, namesakes='')['item']) == {'Intro'}


def twelve_pairs(heading, mark, time='2020-06-01'):
    """Twelve titles, each taken by two of four users."""
    rows = [f'u{n % 4},{time},Film {n // 2},{mark(n)}\n' for n in range(24)]
    return f'user,{"date" if time else "note"},Title,{heading}\n' + ''.join(rows)


@pytest.mark.parametrize(
    ('text', 'count'),
    [
        (twelve_pairs('Year', lambda n: 1970 + 2 * n), 24),
        (twelve_pairs('Year', lambda n: 1970 + 2 * n, time=''), 24),
        (twelve_pairs('Series,Year', lambda n: f',{1970 + n}'), 24),
        (twelve_pairs('Artist', lambda n: f'Band{n % 2}'), 24),
        (twelve_pairs('Show', lambda n: f'Show{n % 2}'), 24),
        (twelve_pairs('Author', lambda n: f'Writer{n}'), 24),
        (twelve_pairs('Author', lambda n: f'Reviewer{n % 4}'), 12),
        (twelve_pairs('Author,Year', lambda n: f'Lee,{1970 + n}'), 12),  # editions
        (twelve_pairs('Year', lambda n: 2020 + (n + n // 4) % 2), 12),  # financial
        (twelve_pairs('Year', lambda n: 2020 + (n + n // 4) % 2, time='43983'), 12),
        (twelve_pairs('Year', lambda n: 2020 + (n + n // 4) % 2, time=''), 12),
        (twelve_pairs('Year', lambda n: 7 + n % 4), 12),  # years at school
    ],
    ids=lambda value: str(value).partition('\n')[0],
)
def test_many_namesakes(write, text, count):
    path = write(text)
    items = set(read(path)[0]['item'])
    assert len(items) == count
    assert set(read(path, read_items)[0]['item']) == items


def test_a_later_namesake_is_a_new_item(write):
    first = 'user,date,Title,Year\na,2024-01-01,Salt,1974\n'
    earlier = read_items(write(first))
    path = write(first + 'a,2024-01-02,Salt,2009\n')
    for known, expected in (
        (earlier, ['Salt', 'Salt (2009)']),
        (earlier[['item']], ['Salt', 'Salt']),  # It may stand for both already.
    ):
        for _ in range(2):
            assert read(path, earlier_items=known)[0]['item'].tolist() == expected
            known, _ = read(path, read_items, earlier_items=known)


def test_a_catalogue_is_keyed_by_the_column_that_has_the_logs_ids(write):
    path = write('isbn,sku,title,id\n9.78E+12,A,Emma,1\n9.79E+12,B,Kim,2\n')
    for ids in (['A', 'B'], ['1', '2'], ['Emma', 'Kim']):
        known = pd.DataFrame({'item': ids[:1]})
        assert read(path, read_items, earlier_items=known)[0]['item'].tolist() == ids
    path = write('isbn,title,id\n9.78E+12,Emma,1\n')
    assert "took 'id' as the item, over 'isbn'" in read(path, read_items)[1]
    for options in ({'log_item': 'ISBN'}, {'earlier_items': known.assign(item='978')}):
        with pytest.raises(ValueError, match='rounded'):
            read_items(path, **options)


def test_earlier_items_keep_their_ids(write):
    earlier, _ = read(write(PLAYS), read_items)
    path = write('user,artist,track\na,ELM,Intro\na,Elm,Coda\na,Oak,Coda\n')
    events, _ = read(path, earlier_items=earlier)
    assert events['item'].tolist() == ['Intro (Elm)', 'Coda', 'Coda (Oak)']
    events, said = read(path, earlier_items=pd.DataFrame({'item': ['Coda']}))
    assert events['item'].tolist() == ['Intro', 'Coda', 'Coda']
    assert "such as 'Coda', differ in 'artist' but stay one item" in said


def test_earlier_columns_are_the_defaults(write):
    earlier = {'item': 'Title', 'time': 'Date Added'}
    events, said = read(write(SHELF), earlier_columns=earlier, **READ)
    assert (days(events), said) == ({'Emma': 1, 'Mort': 2, 'Ubik': 3}, '')
    _, said = read(write('user,Title,Date\na,Kim,2021-03-14'), earlier_columns=earlier)
    assert "lacks 'Date Added' of the earlier export" in said


@pytest.mark.parametrize(
    ('text', 'expected'),
    [
        ('Title,Date,Played At\nA,2021-03-14,2020-01-01', ['A', DAY]),
        ('Title,Date,Time\nA,2020-01-01,2021-03-14', ['A', DAY]),
        ('Title,Date,Time\nA,2021-03-14,00:01', ['A', DAY + 60]),
        ('Title,Date,Start Time\nA,2021-03-14,00:01', ['A', DAY]),
        ('ISBN,Title,Date\n,A,2021-03-14\n,B,2021-03-14\n1,C,2021-03-14', ['1', DAY]),
    ],
)
def test_the_first_of_the_listed_headings_is_taken(write, text, expected):
    headings = {
        'item': ['isbn', 'Title'],
        'time': ['time', 'date', 'played_at'],
        'clock': ['time'],
    }
    events, _ = read(write(text), user='', headings=headings)
    assert events[['item', 'time']].to_numpy().tolist() == [expected]


def test_listed_headings_show_where_the_header_is(write):
    path = write('Report,March\nWer,Was\nann,Emma\n')
    events = read_events(path, headings={'user': ['Wer'], 'item': ['Was']})
    assert events.to_numpy().tolist() == [['ann', 'Emma']]


@pytest.mark.parametrize('headings', [{'time': 'Date'}, {'when': ['Date']}])
def test_headings_are_lists_by_role(write, headings):
    with pytest.raises(ValueError, match='headings takes a list'):
        read_events(write(SHELF), headings=headings)


@pytest.mark.parametrize('time', ['Date Added', 'Date Read'])
@pytest.mark.parametrize('item', ['ISBN', 'Title'])
def test_earlier_events_show_which_columns_were_read(write, item, time):
    header, *rows = SHELF.splitlines()
    lines = [f'ISBN,{header}', *(f'{n},{row}' for n, row in enumerate(rows))]
    options = {'user': '', 'item': item, 'time': time, 'undated': 'Date Added'}
    earlier, _ = read(write('\n'.join(lines[:3])), **options)
    path = write('\n'.join(lines))
    events, _ = read(path, user='', earlier_events=earlier)
    pd.testing.assert_frame_equal(events, read(path, **options)[0])


def test_earlier_events_are_recognised_with_their_namesakes_and_clocks(write):
    rows = [f'a,{n},Intro,Band{n},2020-01-0{n},2021-03-1{n},10:00\n' for n in (1, 2)]
    path = write('user,SKU,Title,Artist,Date Read,Date,Time\n' + ''.join(rows))
    earlier, _ = read(path, item='Title', time='Date')
    assert earlier.iloc[0].tolist() == ['a', 'Intro (Band1)', DAY - 62 * 3600]
    pd.testing.assert_frame_equal(read(path, earlier_events=earlier)[0], earlier)


def test_other_users_events_have_no_say_in_the_choice_of_columns(write):
    earlier = pd.DataFrame({'user': ['bo'], 'item': 'Emma', 'time': DAY - 13 * 86400})
    assert days(read(write(SHELF), user='', earlier_events=earlier)[0])['Emma'] == 14


def test_shows_stay_merged_unless_their_items_record_which_they_are(write):
    first = 'user,Title,Show\na,Pilot,Tides\na,Pilot,Glee\n'
    earlier, _ = read(write(first), read_items)
    path = write(first + 'a,Pilot,Tides: Origins\n')
    for known, show in ((earlier, 'Tides: Origins'), (earlier[['item']], 'Tides')):
        expected = ['Pilot (Tides)', 'Pilot (Glee)', f'Pilot ({show})']
        for _ in range(2):
            assert read(path, earlier_items=known)[0]['item'].tolist() == expected
            known, _ = read(path, read_items, earlier_items=known)
