from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hsal import Recommender


@pytest.mark.usefixtures('in_library')
def test_the_items_file_gives_its_other_columns(hsal):
    books = pd.read_csv('books.csv')
    books.assign(Age=books['book_id'] % 18).to_csv('books.csv', index=False)
    hsal('update library.hsal loans.csv --items books.csv')
    items = Recommender.load('library.hsal').items
    assert items['Age'].tolist() == (items['item'].astype(int) % 18).tolist()

    hsal('inspect loans.csv --items books.csv --write-series series.csv')
    written = ['item', 'title', 'series', 'position', 'group', 'Age']
    assert list(pd.read_csv('series.csv')) == written


@pytest.mark.parametrize('more', ['', '--items log.csv', '--items copy.csv'])
def test_a_log_gives_the_model_nothing_about_people(hsal, more):
    rows = [f'u{n % 3},b{n},Book {"ABCDEFGHI"[n]},Elm Street\n' for n in range(9)]
    for name in ('log.csv', 'copy.csv'):
        Path(name).write_text(''.join(['Leser,isbn,title,address\n', *rows]))
    hsal(f'fit log.csv {more} --user Leser --set max_epochs=1 --out m.hsal')
    assert b'Book A' in Path('m.hsal').read_bytes()
    assert b'Elm Street' not in Path('m.hsal').read_bytes()
