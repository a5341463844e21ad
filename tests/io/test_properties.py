import pandas as pd
import pytest

from torch_geometric_hsal import read_items

BOOKS = (
    'isbn,Title,Author,Work ID,Age,Price,Shelf,In stock,Bought,Country,Empty\n'
    'a,Emma,"Austen, Jane",07,12,1.5,012,Yes,14/03/2024,NA,\n'
    'b,Dune,"Herbert, Frank",8,n/a,2,13,no,,DE,\n'
    'a,Emma,"Austen, Jane",07,16,1.5,012,Yes,01/03/2024,NA,\n'
)


def test_other_columns_come_on_request_with_their_types(write):
    path = write(BOOKS)
    usual = ['item', 'title', 'series', 'position', 'group']
    assert list(read_items(path)) == usual
    items = read_items(path, include=['work', 'others'])
    assert {x: items[x].dropna().tolist() for x in items.drop(columns=usual)} == {
        'work': ['07', '8'],
        'Author': ['Austen, Jane', 'Herbert, Frank'],
        'Age': [12],
        'Price': [1.5, 2.0],
        'Shelf': ['012', '13'],
        'In stock': [True, False],
        'Bought': [pd.Timestamp('2024-03-14')],
        'Country': ['NA', 'DE'],
    }
    assert items['In stock'].dtype == 'boolean'


@pytest.mark.parametrize(
    'cells',
    [
        ['03/04/2021', '05/06/2021'],
        ['12', '12+'],
        ['(1999)', '1999-'],
        ['$1', '£1'],
        ['9' * 17, '1'],
        ['2024-03-14', 'soon'],
    ],
)
def test_a_column_of_no_one_type_stays_text(write, cells):
    path = write('item,x\na,{}\nb,{}\n'.format(*cells))
    assert read_items(path, include='others')['x'].tolist() == cells


@pytest.mark.parametrize('cells', [['$9.50', '$1,200'], ['9,5 €', '1.200,00 €']])
def test_prices_are_numbers(write, cells):
    path = write('item;x\na;{}\nb;{}\n'.format(*cells))
    assert read_items(path, include='others')['x'].tolist() == [9.5, 1200]


def test_a_log_gives_no_other_columns(write):
    path = write('patron,isbn,postcode\nann,a,AB1\n')
    assert list(read_items(path, include='others')) == ['item']


def test_vectors_are_left_out_and_lists_of_labels_are_text(write):
    row = '{"item": "a", "v": [0.1, -0.2, 0.3, 0.4], "formats": ["x", "y"]}'
    path = write(row, 'file.jsonl')
    items = read_items(path, include='others')
    assert items.to_dict('list') == {'item': ['a'], 'formats': ['x; y']}


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize(
    ('sep', 'cells', 'beside', 'numbers'),
    [
        (';', ['320', '1.410'], '9,99', [320, 1410]),
        (',', ['320', '1.410'], '9,99 €', [320, 1410]),
        (';', ['320', '1,410'], '9,99', [320, 1.41]),
        (';', ['320', '1.410'], '9.99', [320, 1.41]),
        (',', ['320', '1.410'], 'x', [320, 1.41]),
        (',', ['320', '-1,410'], 'x', [320, -1410]),
        (';', ['0.250', '1.410'], '9,99', [0.25, 1.41]),
        (';', ['0,250', '1,410'], 'x', [0.25, 1.41]),
        (';', ['2.000.000', '1.410'], 'x', [2_000_000, 1410]),
        (',', ['1,41,000', '1,410.5'], 'x', [141_000, 1410.5]),
        (';', ['1 410,125', '3'], 'x', [1410.125, 3]),
        (';', ['1.5', '2,5'], 'x', [1.5, 2.5]),
        (';', ['(1.410,50)', '4,25-'], 'x', [-1410.5, -4.25]),
        (',', ['\u22121,410', '3'], 'x', [-1410, 3]),
    ],
)
def test_numbers_as_people_write_them(write, sep, cells, beside, numbers):
    frame = pd.DataFrame({'item': ['a', 'b'], 'x': cells, 'y': beside})
    path = write(frame.to_csv(sep=sep, index=False))
    assert read_items(path, include='others')['x'].tolist() == numbers


def test_a_reading_that_nothing_settles_is_shown(write):
    with pytest.warns(UserWarning, match=r"'1\.410' in 'x' is read as 1410"):
        items = read_items(write('item;x\na;320\nb;1.410\n'), include='others')
    assert items['x'].tolist() == [320, 1410]


def test_a_json_number_has_a_decimal_point(write):
    path = write('{"item": "a", "kg": 1.412, "price": "9,99"}')
    assert read_items(path, include='others').iloc[0].tolist() == ['a', 1.412, 9.99]
