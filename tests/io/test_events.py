import json
import pickle

import pandas as pd
import pytest

from torch_geometric_hsal.io import read_events

SHELVES = """user,item,Shelf,rating,plays,date
ann,1,read,5,3,2021-03-01
ann,1,Read,"4,5",1,2021-03-02
bob,1,reading,2,2,2021-03-03
ann,2,to-read,,0,
bob,2,read,4,1,2021-03-04
bob,1,read,1,9,2021-03-05
cat,3,read,3,1,2021-03-06
"""


def histories(events):
    return events.groupby('user')['item'].agg(''.join).to_dict()


@pytest.mark.parametrize(
    'header',
    [
        'userId,movieId,timestamp',
        'Customer ID,SKU,Order Date',
        'Profile Name,Title,Start Time',
        'USER_ID,book_id,created_at',
    ],
)
def test_usual_names(write, header):
    events = read_events(write(f'{header}\nann,007,5\n'))
    assert events.to_dict('list') == {'user': ['ann'], 'item': ['007'], 'time': [5]}
    assert events['time'].dtype == 'int64'


def test_errors_name_the_missing_option(write):
    path = write('Export\nwho,what,stamp\nann,b,2021-03-14\nann,c,2021-03-13\n')
    with pytest.raises(ValueError, match=r"'who', 'what', 'stamp'.*user= \(--user\)"):
        read_events(path)
    with pytest.raises(ValueError, match='--item'):
        read_events(path, user='WHO')
    with pytest.raises(ValueError, match=r"'stamp' looks like times.*--time"):
        read_events(path, user='who', item='what')
    for time, history in (('stamp', 'cb'), ('', 'bc')):
        events = read_events(path, user='who', item='what', time=time)
        assert histories(events) == {'ann': history}
        assert ('time' in events) == bool(time)


@pytest.mark.parametrize(
    ('rows', 'order'),
    [
        ('a11 b11 a21 b22 a32 b32', 'oldest-first'),
        ('b32 a32 b22 a21 b11 a11', 'newest-first'),
        ('a32 a21 a11 b35 b25 b14', 'newest-first'),
        ('a15 a25 a36 b11 b21 b32', 'oldest-first'),
        ('a23 a13 c12 b21 b11 c20 a39 c38 b37 c46', 'newest-first'),  # two exports
    ],
)
def test_ties_follow_the_direction_of_the_file(write, rows, order):
    lines = [f'{user},{item},2021-03-1{day}\n' for user, item, day in rows.split()]
    events = read_events(write('user,item,date\n' + ''.join(lines)))
    assert histories(events)['a'] == histories(events)['b'] == '123'
    assert events['time'].is_monotonic_increasing
    assert events.attrs['report']['order'] == order


def test_order_option(write):
    path = write('user,item\na,2\na,1\n')
    assert histories(read_events(path)) == {'a': '21'}
    assert histories(read_events(path, order='newest-first')) == {'a': '12'}


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        ({}, {'ann': '11', 'bob': '121', 'cat': '3'}),
        ({'keep': {'shelf': 'READ'}}, {'ann': '11', 'bob': '21', 'cat': '3'}),
        ({'keep': 'shelf=\uff52ead.'}, {'ann': '11', 'bob': '21', 'cat': '3'}),
        ({'keep': ['rating=5.0', 'rating=2']}, {'ann': '1', 'bob': '1'}),
        ({'min_rating': 4}, {'ann': '11', 'bob': '2'}),
        ({'at_least': {'plays': 2}}, {'ann': '1', 'bob': '11'}),
        ({'min_count': 2}, {'ann': '11', 'bob': '11'}),
        ({'collapse_repeats': True}, {'ann': '1', 'bob': '121', 'cat': '3'}),
    ],
)
def test_filters_account_for_every_row(write, options, expected):
    events = read_events(write(SHELVES), drop='shelf=to-read', **options)
    assert histories(events) == expected
    report = events.attrs['report']
    assert report['rows'] == 7 == len(events) + sum(report['dropped'].values())


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'keep': 'shelf=done'}, "none of .*'done'.*'read'"),
        ({'keep': 'state=read'}, "--keep.*'state'"),
        ({'drop': 'to-read'}, 'COLUMN=VALUE'),
        ({'at_least': 'plays=many'}, 'COLUMN=NUMBER'),
        ({'at_least': 'shelf=1'}, 'row 2.*not a plain number'),
        ({'min_rating': 6}, 'no rows are left'),
        ({'order': 'up'}, '--order'),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(ValueError, match=message):
        read_events(write(SHELVES), **options)


def test_rows_without_an_id_are_announced(write):
    with pytest.warns(UserWarning) as caught:
        events = read_events(write('user,item,n\na,1,1\n,2,1\nTotal,,2\n'))
    assert histories(events) == {'a': '1'}
    assert events.attrs['report']['dropped'] == {'footer': 1, 'empty user': 1}
    assert 'first row 3' in str(caught[1].message)


def test_report(write):
    report = read_events(write(SHELVES), drop={'date': ''}).attrs['report']
    assert json.loads(json.dumps(report)) == report
    assert report['columns'] == {'user': 'user', 'item': 'item', 'time': 'date'}
    assert report['status_columns']['Shelf']['to-read'] == 1
    assert not report['has_titles']


def test_a_real_log_without_a_header(real_data):
    films = read_events(real_data / 'ml-100k/u.data')
    assert (len(films), films['user'].nunique()) == (100_000, 943)


def test_real_log_exported_newest_first_by_day(real_data, tmp_path):
    path = tmp_path / 'start.csv'
    pd.read_csv(real_data / 'ml-latest-small/ratings.csv', nrows=10_000).to_csv(path)
    events = read_events(path)
    days = pd.to_datetime(events['time'], unit='s').dt.strftime('%d/%m/%Y')
    export = events.assign(time=days)[::-1]
    for rows in (export, export.sort_values('user', kind='stable')):
        rows.to_csv(tmp_path / 'export.csv', index=False)
        assert histories(read_events(tmp_path / 'export.csv')) == histories(events)


@pytest.mark.parametrize(
    ('typed', 'expected'),
    [('12.0 7.0', '12 7'), ('1.0 1.5', '1.0 1.5'), ('1.0 1', '1.0 1'), ('="07"', '07')],
)
def test_ids_lose_only_what_a_program_added(write, typed, expected):
    path = write('user,item\n' + ''.join(f'a,{item}\n' for item in typed.split()))
    assert read_events(path)['item'].tolist() == expected.split()


def test_ids_rounded_by_pandas_are_refused(write):
    with pytest.raises(ValueError, match='has rounded'):
        read_events(write('user,item\na,1.2345678901234568e+18\n'))


def test_one_day_does_not_show_its_direction(write, recwarn):
    path = write('user,item,date\na,2,2021-03-14\na,1,2021-03-14\n')
    assert histories(read_events(path, order='newest-first')) == {'a': '12'}
    assert not recwarn
    with pytest.warns(UserWarning, match=r'1 event\(s\) share.*--order'):
        assert histories(read_events(path)) == {'a': '21'}


def test_json_records_may_lack_a_key(write):
    path = write('{"user": "a", "item": "b"}\n{"item": "c"}\n')
    with pytest.warns(UserWarning, match="empty 'user', first row 2"):
        assert histories(read_events(path)) == {'a': 'b'}


def test_an_error_carries_the_options_that_would_help(write):
    with pytest.raises(ValueError) as caught:
        read_events(write('who,item\nann,1\n'))
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert error.options == ['user', 'names']
        assert 'name it with USER (' in error.worded(str.upper)
        assert 'name it with user= (--user) (' in str(error)
