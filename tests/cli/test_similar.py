from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hsal import Recommender


@pytest.mark.usefixtures('in_library')
def test_all_writes_the_models_table(hsal):
    assert hsal('similar library.hsal --all -k 3 --out like.csv').out == ''
    table = pd.read_csv('like.csv', dtype=str)
    expected = Recommender.load('library.hsal').similar(k=3)
    assert list(table) == list(expected) and len(table) > 200
    for column in ('source', 'item', 'reason'):
        assert table[column].tolist() == expected[column].tolist()


@pytest.mark.usefixtures('in_library')
def test_rules_and_refusals(hsal, refuse):
    first, second, *_ = hsal('similar library.hsal --item 4').table['item']
    Path('out.csv').write_text(f'book_id\n{first}\n')
    table = hsal('similar library.hsal --item 4 --exclude out.csv').table
    assert table['item'][0] == second
    assert "Unknown item 'x'" in refuse('similar library.hsal --item x')
    assert 'input files' in refuse('similar library.hsal --all --out library.hsal')


def test_nothing_rests_on_one_reader(hsal):
    rows = [f'u{n},{title}' for n in range(4) for title in ('Amber Road', 'Elm Court')]
    rows += ['bea,Beekeeping', 'bea,Living With Debt']
    Path('log.csv').write_text('\n'.join(['user,title', *rows]))
    hsal('fit log.csv --set max_epochs=1 --out m.hsal')
    assert set(hsal('similar m.hsal --all').table['item']) == {
        'Amber Road',
        'Elm Court',
    }
    table = hsal('similar m.hsal --item Beekeeping --min-support 1').table
    assert table[['item', 'reason']].to_numpy().tolist() == [
        ['Living With Debt', 'goes with Beekeeping']
    ]
