import json
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hsal import Recommender

pytestmark = pytest.mark.usefixtures('in_library')


@pytest.mark.parametrize(
    ('arguments', 'keywords'),
    [
        ('--all -k 3', {'k': 3}),
        ('--user 007 003 --user 012', {'users': ['007', '003', '012']}),
        ('--history 4 5', {'history': ['4', '5']}),
        ('--all --at 2022-06-01', {'at': '2022-06-01'}),
        ('--all --seen include', {'exclude_seen': False}),
        ('--all --max-per-series 1 -k 50', {'max_per_series': 1, 'k': 50}),
        ('--all --max-per-series none -k 50', {'max_per_series': None, 'k': 50}),
        ('--all --allow-unbegun -k 50', {'skip_unbegun': False, 'k': 50}),
        ('--user 007 --recent 4 5', {'users': ['007'], 'recent': ['4', '5']}),
        ('--all --max-per-group 1 -k 5', {'max_per_group': 1, 'k': 5}),
        ('--all --novelty 0.5', {'novelty': 0.5}),
        ('--all --min-support 5', {'min_support': 5}),
        ("--all --where 'position<2' -k 3", {'where': {'position': 1}, 'k': 3}),
        ('--user x --on-unknown ignore', {'users': ['x'], 'on_unknown': 'ignore'}),
    ],
)
def test_equals_python(hsal, arguments, keywords):
    result = hsal(f'recommend library.hsal {arguments}')
    expected = Recommender.load('library.hsal').recommend(**keywords)
    assert list(result.table) == [
        'user',
        'rank',
        'item',
        'title',
        'score',
        'reason',
        'reason_kind',
        'reason_item',
    ]
    for column in ('item', 'title', 'reason'):
        assert result.table[column].tolist() == expected[column].tolist()
    assert bool(result.err) == bool(expected.attrs['shortened'])


def test_unknown_ids(hsal, refuse):
    assert refuse('recommend library.hsal --user 7') == "hsal: error: Unknown user '7'"
    result = hsal('recommend library.hsal --history 4 zz --on-unknown warn')
    assert result.err == "hsal: warning: Unknown item 'zz'\n"
    assert result.out == hsal('recommend library.hsal --history 4').out


def test_among(hsal, refuse):
    Path('stock.csv').write_text('book_id;Copies\n1;2\n2;0\n3;1\nnew;1\n')
    command = 'recommend library.hsal --all --allow-unbegun --among stock.csv'
    result = hsal(command)
    assert '1 row(s) left out: out of stock (Copies=0)' in result.err
    assert set(result.table['item']) == {'1', '3'}
    assert "not know 1 of the 3 items of stock.csv, such as 'new'" in result.err
    assert 'knows no item' in refuse(f'{command} --among-keep book_id=new')


def test_a_file_with_users_holds_for_each_apart(hsal, refuse):
    command = 'recommend library.hsal --user 003 007 -k 2'
    first, second = hsal(command).table.groupby('user')['item'].agg(list)
    Path('sent.csv').write_text(
        f'Card Number,book_id\n003,{first[0]}\n012,{second[0]}\n'
    )
    items = hsal(f'{command} --exclude sent.csv').table['item'].tolist()
    assert (items[0], items[2:]) == (first[1], second)
    items = hsal(f"{command} --exclude sent.csv --exclude-user ''").table['item']
    assert not {first[0], second[0]} & set(items)

    result = hsal(f'{command} --among sent.csv')
    assert result.table[['user', 'item']].to_numpy().tolist() == [['003', first[0]]]
    assert "fewer than 2 items in 2 list(s), such as that of '003'" in result.err

    assert '--user or --all' in refuse(
        'recommend library.hsal --history 1 --among sent.csv'
    )
    assert 'input files' in refuse(f'{command} --exclude sent.csv --out sent.csv')
    Path('sent.csv').write_text('user,item\n3,1\n')
    assert 'knows no user' in refuse(f'{command} --exclude sent.csv')


@pytest.mark.parametrize('text', ['', '\ufeff\r\n', ';;\n', 'user,rank,item\n', 'item'])
def test_nothing_was_sent_yet(hsal, refuse, text):
    Path('sent.csv').write_text(text)
    command = 'recommend library.hsal --user 003'
    result = hsal(f'{command} --exclude sent.csv')
    assert result.out == hsal(command).out and 'nothing is excluded' in result.err
    assert 'sent.csv: ' in refuse(f'{command} --among sent.csv')


def test_where_takes_the_headings_of_the_items_file(hsal, refuse):
    books = pd.read_csv('books.csv', dtype=str).set_index('book_id')
    author = books['Author'].mode()[0]
    table = hsal(f"recommend library.hsal --all --where 'author={author}'").table
    assert set(books['Author'][table['item']]) == {author}
    assert 'the items have' in refuse('recommend library.hsal --all --where age=3')


def test_bad_options(refuse):
    assert 'one --user' in refuse('recommend library.hsal --all --recent 1', 2)
    for option, message in [
        ('--novelty 0,5', 'must be a valid number'),
        ('--novelty nan', 'must be less than or equal to 1'),
        ('--max-per-series 0', "must be greater than or equal to 1, got '0'"),
        ('--seen yes', 'include or exclude'),
    ]:
        assert message in refuse(f'recommend library.hsal --all {option}', 2)


def test_an_empty_result_has_its_header(hsal):
    Path('stock.txt').write_text('1\n')
    command = 'recommend library.hsal --history 1 --among stock.txt'
    assert (
        hsal(command).out
        == 'user,rank,item,title,score,reason,reason_kind,reason_item\n'
    )
    assert hsal(f'{command} --json')[1:] == ('', 'hsal: warning: no item qualifies\n')


def test_out(hsal, refuse):
    command = 'recommend library.hsal --all'
    assert hsal(f'{command} --out lists.csv').out == ''
    assert Path('lists.csv').read_text('utf-8') == hsal(command).out
    assert 'input files' in refuse(f'{command} --out library.hsal')


def test_a_log_of_two_people_is_told_why_its_lists_are_short(hsal):
    model = Recommender.load('library.hsal')
    model.forget(model.ids.user.raw[2:]).save('library.hsal')
    assert 'only 2 people' in hsal('recommend library.hsal --all').err
    assert not hsal('recommend library.hsal --all --min-support 1').err


def test_cells_stay_text(hsal):
    titles = ['=1+1', '+A1', '-A1', '@SUM(A1)', '\t=1', 'b\r=1', '-5', 'a,"=b"']
    model = Recommender.load('library.hsal')
    ids = [f'={n}' for n in range(len(titles))]
    model.append(
        {'user': ['@x'], 'item': ['1'], 'time': [0]}, {'item': ids, 'title': titles}
    )
    model.save('library.hsal')
    Path('stock.txt').write_text('\n'.join(ids))
    command = 'recommend library.hsal --user @x --among stock.txt'
    table = hsal(command).table.sort_values('item')
    assert table['title'].tolist() == [
        *(f"'{title}" for title in titles[:4]),
        *("'\t'=1", "b\n'=1", '-5', 'a,"=b"'),
    ]
    assert (set(table['user']), table['item'].iloc[0]) == ({"'@x"}, "'=0")
    rows = map(json.loads, hsal(f'{command} --json').out.splitlines())
    assert {row['item']: row['title'] for row in rows} == dict(zip(ids, titles))


def test_a_model_with_integer_ids_and_milliseconds(hsal, refuse):
    events = pd.read_csv('loans.csv').set_axis(['user', 'item', 'time'], axis=1)
    events['time'] = pd.to_datetime(events['time']).dt.as_unit('ms').astype(int)
    model = Recommender(progress=False, max_epochs=1).fit(events, max_steps=2)
    model.save('numbers.hsal')
    for arguments, keywords in [
        ('--user 7', {'users': [7]}),
        ('--history 4 5', {'history': [4, 5]}),
        ('--all --at 2022-06-01', {'at': '2022-06-01'}),
    ]:
        items = hsal(f'recommend numbers.hsal {arguments}').table['item']
        assert (
            items.astype(int).tolist() == model.recommend(**keywords)['item'].tolist()
        )
    assert 'Unknown user 999' in refuse('recommend numbers.hsal --user 999')

    Path('new.csv').write_text('user,item,time\n7,4,2025-01-01\n999,500,2025-01-02\n')
    assert '1 users and 1 items' in hsal('update numbers.hsal new.csv').err
    last = Recommender.load('numbers.hsal').events.tail(2)
    assert last[['user', 'item']].to_numpy().tolist() == [[7, 4], [999, 500]]


def test_a_damaged_model(refuse):
    Path('cut.hsal').write_bytes(Path('library.hsal').read_bytes()[:5000])
    assert 'cut off' in refuse('recommend cut.hsal --all')
    assert 'not a model' in refuse('recommend loans.csv --all')


@pytest.mark.usefixtures('in_library')
def test_up_next_prints_the_models_shelves(hsal):
    expected = Recommender.load('library.hsal').up_next(k=2)
    table = hsal('up-next library.hsal --all -k 2').table
    assert list(table) == list(expected) and len(table) > 20
    for column in ('user', 'item', 'series', 'status', 'reason'):
        assert table[column].tolist() == expected[column].tolist()
