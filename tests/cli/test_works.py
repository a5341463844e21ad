from pathlib import Path

import pytest

TITLES = ['Amber Road', 'Birch Hall', 'Cold Ferry', 'Dune Lights', 'Elm Court']
HEADER = 'user,title,date,rating\n'


def test_rows_below_the_least_rating_stay_off_lists(hsal, refuse):
    def offered():
        return sorted(hsal('recommend m.hsal --user ann').table['item'])

    rows = [
        f'u{n},{x},2024-01-0{d + 1},5\n' for n in range(4) for d, x in enumerate(TITLES)
    ]
    rows += ['ann,Amber Road,2024-02-01,5\n', 'ann,Birch Hall,2024-02-02,1\n']
    Path('log.csv').write_text(''.join([HEADER, *rows]))
    fit = 'fit log.csv --set max_epochs=1 --out m.hsal'
    assert (
        '1 row(s) below --min-rating count as seen' in hsal(f'{fit} --min-rating 4').err
    )
    assert offered() == TITLES[2:]

    Path('today.csv').write_text(f'{HEADER}ann,Cold Ferry,2024-02-03,2\n')
    assert 'added 0 events (0 were known)' in hsal('update m.hsal today.csv').err
    assert offered() == TITLES[3:]
    hsal(f'{fit} --warm-start m.hsal')
    assert offered() == TITLES[3:]
    assert 'no rows are left' in refuse('fit today.csv --min-rating 4 --out x.hsal')


@pytest.mark.usefixtures('in_library')
def test_update_takes_items_alone_and_their_editions_count_as_one(hsal, refuse):
    rows = [f'{x},Salt Orchard,Mira Voss\n' for x in ('e1', 'e2', 'e3')]
    Path('new.csv').write_text(''.join(['book_id,Title,Author\n', *rows]))
    assert 'added 3 items' in hsal('update library.hsal --items new.csv').err
    job = 'recommend library.hsal --among new.csv'
    assert len(hsal(f'{job} --user 001').table) == 1
    assert len(hsal(f'{job} --history e1').table) == 0
    assert len(hsal(f'{job} --history e1 --allow-editions').table) == 2

    assert 'added 0 events' in hsal('update library.hsal --items new.csv loans.csv').err
    assert 'nothing to add' in refuse('update library.hsal', 2)
