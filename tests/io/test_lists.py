import pytest

from torch_geometric_hsal.io import read_items, read_recommendations, read_stock

LISTS = {'ann': ['007', '9'], 'bob': ['3']}


@pytest.mark.parametrize(
    ('text', 'options'),
    [
        ('user,item\nann,007\nbob,3\nann,9\n', {}),
        ('User ID;Book ID;Rank\nann;9;10\nann;007;2\nbob;3;#1\n', {}),
        ('user;item;score\nann;9;0,125\nann;007;0,5\nbob;3;-1\n', {}),
        ('user,item,score,rank\nann,9,5,2\nann,007,1,1\nbob,3,1,1\n', {}),
        ('user,item,rank\nann,007,2\nann,9,1\nbob,3,1\n', {'rank': ''}),
        ('user,rec_2,Rec 1\nann,9,007\nbob,,3\n', {}),
        ('user,1,2\nann,007,9\nbob,3,\n', {}),
        ('user,item_id,recommended\nann,1,007\nann,1,9\nbob,1,3\n', {}),
        ('{"user":"ann","items":["007",9]}\n{"user":"bob","items":[3]}\n', {}),
        ('who,what\nann,007\nann,9\nbob,3\n', {'log_user': 'Who', 'log_item': 'What'}),
        ('ann,007\nann,9\nbob,3\n', {'names': 'user,item'}),
    ],
)
def test_layouts_of_recommendations(write, text, options):
    frame = read_recommendations(write(text), **options)
    assert frame.groupby('user')['item'].agg(list).to_dict() == LISTS


@pytest.mark.parametrize('text', ['007\n9\n', 'rank,sku\n2,9\n1,007\n'])
def test_one_list_for_everyone(write, text):
    assert read_recommendations(write(text)).to_dict('list') == {'item': ['007', '9']}


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('who,item\nann,1\nbob,1\n', r'no user column .* \(--user\)'),
        ('user,what\nann,1\n', r'no item column .* \(--item\)'),
        ('user,item,rank\nann,1,1\nann,2,\n', r"row 3, column 'rank'.*\(--rank\)"),
        ('user,item,rank\nann,1,top\n', "'top' is not a plain number"),
    ],
)
def test_bad_recommendations(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_recommendations(write(text))


@pytest.mark.parametrize(
    ('text', 'options'),
    [
        ('007\n9\n', {}),
        ('\ufeff007\r\n\r\n9\r\n9', {}),
        ('SKU\n007\n9\n', {}),
        ('id,title\n007,Dune\n9,Emma\n', {}),
        ('sku,isbn\n1,007\n2,9\n', {'log_item': 'ISBN'}),
        ('sku,qty\n007,2\n8,0\n9,1\n', {'at_least': 'qty=1'}),
        ("sku,qty\n007,1\xa0200\n8,999\n9,1'200\n", {'at_least': 'qty=1200'}),
        ('sku;qty\n007;1.410\n8;9,5\n9;1.200\n', {'at_least': 'qty=1200'}),
        ('sku,In stock\n007,yes\n8,no\n9,yes\n', {'drop': 'in stock=no'}),
    ],
)
@pytest.mark.filterwarnings('error')
def test_layouts_of_stock(write, text, options):
    assert read_stock(write(text), **options)['item'].tolist() == ['007', '9']


@pytest.mark.parametrize(
    ('text', 'options'),
    [
        ('user,item\nann,007\nbob,3\nann,9\nann,9\n', {}),
        ('ID;Patron ID;Book ID\n1;ann;007\n2;ann;9\n3;bob;3\n', {}),
        ('who,what\nann,007\nann,9\nbob,3\n', {'log_user': 'Who', 'log_item': 'What'}),
        ('ann,007\nann,9\nbob,3\n', {'names': 'user,item'}),
    ],
)
def test_stock_for_each_user(write, text, options):
    frame = read_stock(write(text), **options)
    assert frame.groupby('user')['item'].agg(list).to_dict() == LISTS


def test_users_under_an_unknown_heading_are_pointed_out(write):
    with pytest.warns(UserWarning, match=r"'1' is listed more than once.*--user"):
        assert list(read_stock(write('who,item\nann,1\nbob,1\n'))) == ['item']


def test_a_stock_of_one_item(write):
    assert read_stock(write('007'))['item'].tolist() == ['007']


@pytest.mark.parametrize(
    ('heading', 'some', 'none'),
    [
        *[
            ('stock', '10', x)
            for x in ('0', '0.0', '"0,00"', '0E+00', '-1', 'Out of stock')
        ],
        ('Available', '', '0'),
        ('In stock?', 'Yes', 'No'),
        ('Copies Available', '0.5', '0 copies'),
        ('Variant Inventory Qty', '05', '0'),
        ('is_available', 'TRUE', 'FALSE'),
        ('Status', '0', 'sold-out'),
        ('Sold out', '0', '1'),
    ],
)
def test_stock_that_has_run_out_is_not_offered(write, heading, some, none):
    path = write(f'sku,{heading},Qty reserved\n7,{some},0\n8,{none},0\n')
    stock = read_stock(path)
    assert stock['item'].tolist() == ['7']
    assert [*stock.attrs['report']['dropped'].values()] == [1]
    assert read_stock(path, sold_out=True)['item'].tolist() == ['7', '8']


def test_stock_in_one_branch_is_enough_and_none_can_be_asked_for(write):
    path = write('sku,branch,qty\n7,a,0\n7,b,2\n8,a,0\n')
    assert read_stock(path, user='')['item'].tolist() == ['7']
    assert read_stock(path, user='', at_least='qty=0')['item'].tolist() == ['7', '8']


def test_a_catalogue_is_keyed_as_the_log_is(write):
    path = write('book_id,ISBN,title\n1,0441,Dune\n')
    assert read_items(path, log_item='isbn')['item'].tolist() == ['0441']
    assert read_items(path, log_item='sku')['item'].tolist() == ['1']


def test_the_apostrophe_that_disarms_a_formula_comes_off(write):
    items = read_items(write("item,title\n'@a,'=1+1\n'b,'Salem's Lot\n"))
    assert items[['item', 'title']].to_numpy().tolist() == [
        ['@a', '=1+1'],
        ["'b", "'Salem's Lot"],
    ]
