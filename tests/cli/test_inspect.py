import json
import os
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hsal import read_items

LOG = """Profile Name,Title,Date,Status
ann,"Dune (Dune, #1)",2024-01-01,read
ann,"Dune Messiah (Dune, #2)",2024-01-01,read
bob,"Dune Messiah (Dune, #2)",2024-01-02,read
bob,"Dune (Dune, #1)",2024-01-03,read
ann,Emma,2024-01-04,read
ann,Emma,2024-01-05,read
bob,Ulysses,2024-01-06,to-read
,Emma,2024-01-07,read
"""


def facts(hsal, arguments):
    return json.loads(hsal(f'inspect {arguments} --json').out)


def test_a_log_with_titles_works_alone(hsal):
    Path('log.csv').write_text(LOG)
    found = facts(hsal, 'log.csv --drop Status=to-read')
    del found['files']
    assert found == {
        'events': 6,
        'users': 2,
        'items': 3,
        'items_taken': 3,
        'series': 1,
        'items_in_series': 2,
        'first_time': 1704067200,
        'last_time': 1704412800,
        'tied_share': 1 / 4,
        'repeat_share': 1 / 6,
        'steps': 4,
        'same_series_share': 2 / 4,
        'forward_share': 1 / 4,
        'backward_share': 1 / 4,
        'largest_series': {'Dune': 2},
    }


def test_text_and_notes(hsal):
    Path('log.csv').write_text(LOG)
    _, out, err = hsal('inspect log.csv --drop Status=to-read')
    assert '2024-01-01 00:00 to 2024-01-05 00:00' in out
    assert "Status: 'read' 7, 'to-read' 1" in out
    assert '50.0% of the 4 steps stay in a series' in out
    assert '1 row(s) left out: drop Status=to-read' in err
    assert err.count("warning: log.csv: left out 1 row(s) with an empty 'Profile") == 1


def test_a_log_with_titles_cannot_be_a_pipe(refuse):
    reader, writer = os.pipe()
    os.write(writer, LOG.encode())
    os.close(writer)
    assert 'is a pipe' in refuse(f'inspect /dev/fd/{reader}')
    os.close(reader)


def test_the_authors_layout_works_alone(hsal):
    rows = ['1,5,1,Series_21_P1', '1,6,2,Series 21_P2', '1,7,3,SB12']
    Path('log.csv').write_text(
        '\n'.join(['user_id,item_id,time,item_series_id', *rows])
    )
    found = facts(hsal, 'log.csv')
    assert (found['items_in_series'], found['forward_share']) == (2, 1 / 2)


def test_empty_options_reach_the_reader(hsal):
    Path('log.csv').write_text(LOG)
    found = facts(hsal, "log.csv --user '' --time ''")
    assert (found['users'], found['events'], found['first_time']) == (1, 7, None)


def test_one_event_and_no_series(hsal):
    Path('log.csv').write_text('user,item\nann,1\n')
    assert facts(hsal, 'log.csv')['same_series_share'] == 0
    assert 'none found' in hsal('inspect log.csv').out


def test_each_file_has_its_own_options(hsal, refuse):
    Path('log.csv').write_text('who,what\nann,1\nann,2\nann,3\n')
    Path('items.csv').write_text('1~Rocky\n2~Rocky II\n')
    assert refuse('inspect log.csv').count('name it with --user (') == 1
    command = 'log.csv --user who --item what --items items.csv'
    assert "'what'" not in refuse(f'inspect {command} --items-item nope')
    assert '--items-item names' in refuse(f'inspect {command} --items-item nope')
    result = hsal(f'inspect {command} --items-sep "~" --items-names what,title --json')
    assert json.loads(result.out)['items_in_series'] == 2
    assert "1 of the 3 items of log.csv, such as '3', are not in" in result.err


def test_files_that_share_no_item(hsal, refuse):
    Path('log.csv').write_text('user,item\nann,007\n')
    Path('items.csv').write_text('item,title\n7,Dune\n')
    assert "'007', the other '7'" in refuse('inspect log.csv --items items.csv')


def test_the_series_table_can_be_corrected_and_passed_back(hsal, refuse):
    ids = ['007', '9780441013593', '-x', 'NA']
    items = {'item': ids, 'title': ['Rocky', 'Rocky II', '=Alien', 'Amélie']}
    pd.DataFrame(items).to_csv('items.csv', index=False)
    pd.DataFrame({'user': 'ann', 'item': ids}).to_csv('log.csv', index=False)
    command = 'inspect log.csv --items items.csv --write-series series.csv'
    hsal(command)
    text = Path('series.csv').read_text('utf-8')
    assert '"=""007""",Rocky,Rocky,1.0' in text
    written, original = (
        read_items(path).sort_values('item', ignore_index=True)
        for path in ('series.csv', 'items.csv')
    )
    pd.testing.assert_frame_equal(written, original)

    Path('series.csv').write_text(text.replace("'=Alien,,", "'=Alien,Rocky,3"), 'utf-8')
    assert facts(hsal, 'log.csv --items series.csv')['forward_share'] == 2 / 3
    assert 'may hold corrections' in refuse(command)


@pytest.mark.parametrize('title', ['\x1b[2J', '\x9b2J'])
def test_a_file_cannot_steer_the_terminal(hsal, title):
    Path('log.csv').write_text(f'user,item,Sta{title}\n1,1,a\n1,2,a\n1,3,b\n', 'utf-8')
    _, out, err = hsal(f'inspect log.csv --encoding utf-8 --drop Sta{title}=b')
    assert title[0] not in out + err
    assert '2J=b' in err


def test_a_heading_that_looks_like_an_option_is_shown_as_it_is(refuse):
    Path('log.csv').write_text('sep= (--sep),item\nann,1\n')
    assert "among 'sep= (--sep)', 'item'" in refuse('inspect log.csv')


def test_a_catalogue_gets_the_ids_that_the_log_gave_its_namesakes(hsal):
    books = ['Ann Lee,Home', 'Bo Ng,Home', 'Ann Lee,Away']
    Path('log.csv').write_text('\na,'.join(['user,Author,Title', *books]))
    Path('items.csv').write_text('\n'.join(['Author,Title', *books, 'Al Ek,Away']))
    result = hsal('inspect log.csv --items items.csv --json')
    assert json.loads(result.out)['items'] == 3
    assert 'are not in items.csv' not in result.err


def test_what_is_said_of_a_log_with_titles_is_said_once(hsal):
    Path('log.csv').write_bytes('user,title,\na,Café,1\n'.encode('cp1252'))
    err = hsal('inspect log.csv').err
    assert err.count('--encoding') == err.count('under no heading') == 1


def test_the_present_folder_is_called_by_its_name(hsal):
    pd.DataFrame({'user': [1], 'item': [2]}).to_parquet('part.parquet')
    assert f'{Path.cwd().name} (parquet' in hsal('inspect .').out
