from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures('in_library')


def test_an_update_leaves_out_what_a_new_column_marks(hsal, refuse):
    rows = ['user,item,time,Status', 'al,4,2025-01-01,cancelled', 'bo,5,2025-01-01,out']
    Path('new.csv').write_text('\n'.join(rows))
    err = hsal('update library.hsal new.csv').err
    assert '1 row(s) left out: no event (Status=cancelled)' in err
    assert 'added 1 events (0 were known), 1 users' in err
    Path('new.csv').write_text('\n'.join(rows[:2]))
    assert 'added 0 events' in hsal('update library.hsal new.csv').err
    assert 'none is an event' in refuse('inspect new.csv')


def test_a_stock_of_0_is_not_offered_and_can_be_excluded(hsal):
    Path('stock.csv').write_text('item,Available\n4,0\n5,2\n6,1\n')
    Path('gone.csv').write_text('item,Available\n5,0\n')
    command = 'recommend library.hsal --history 9 --among stock.csv --exclude gone.csv'
    assert hsal(f'{command} --allow-unbegun').table['item'].tolist() == ['6']
