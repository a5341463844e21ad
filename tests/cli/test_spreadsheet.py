import csv
import io
import unicodedata

import pandas as pd
import pytest

from torch_geometric_hsal import read_items
from torch_geometric_hsal.cli.spreadsheet import as_csv, as_editable_csv

FORMULAS = [
    f'{before}{sign}A1'
    for before in ('', ' ', 'a;', 'a; ', 'a\t', 'a\n', 'a;"', 'a,b;', ';\t')
    for sign in '=+-@\uff1d\uff0b\uff0d\uff20'
]


@pytest.mark.parametrize('sep', ',;\t')
def test_no_cell_is_a_formula_whatever_the_separator(sep):
    text = as_csv(pd.DataFrame({'user': 'ann', 'item': FORMULAS, 'rank': 1}))
    for row in csv.reader(io.StringIO(text), delimiter=sep):
        for cell in row:
            assert (
                not unicodedata.normalize('NFKC', cell).lstrip().startswith((*'=+-@',))
            )


def test_the_readers_take_the_apostrophes_off(tmp_path):
    ids = sorted({formula.strip() for formula in FORMULAS} | {'a\x1bb'})
    path = tmp_path / 'items.csv'
    path.write_bytes(as_editable_csv(pd.DataFrame({'item': ids, 'n': 1})).encode())
    assert read_items(path)['item'].tolist() == ids


def test_control_characters_are_spelled_out():
    titles = ['\x1b[2JDune', 'a\x07\x9b\u202eb', 'می\u200cروم', None]
    assert as_csv(pd.DataFrame({'rank': 1, 'title': titles})).splitlines()[1:] == [
        r'1,\x1b[2JDune',
        r'1,a\x07\x9b\u202eb',
        f'1,{titles[2]}',
        '1,',
    ]
