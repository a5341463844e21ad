"""A `fit` over a model that other jobs have changed, or change while it trains."""

import os
from pathlib import Path

import pytest

from torch_geometric_hsal import Recommender, read_events

FIT = 'fit log.csv --set max_epochs=1 --no-progress --out m.hsal'
HEADER = 'user,item,date,rating\n'
LOG = f"""{HEADER}ann,a,2024-01-01,1
ann,b,2024-01-02,2
bob,a,2024-02-01,3
bob,c,2024-02-02,4
cy,b,2024-03-01,5
cy,c,2024-03-02,5
"""


@pytest.fixture
def during_fit(hsal, monkeypatch):
    def during_fit(command, *others, status=0):
        def fit(*args, fit=Recommender.fit, **options):
            fit(*args, **options)
            monkeypatch.setattr(Recommender, 'fit', fit)
            for other in others:
                hsal(other)

        monkeypatch.setattr(Recommender, 'fit', fit)
        return hsal(command, status).err

    Path('log.csv').write_text(LOG)
    return during_fit


def events():
    table = Recommender.load('m.hsal').events
    return [' '.join(x) for x in table[['user', 'item']].to_numpy()]


def test_events_ratings_items_and_forgettings_are_kept(hsal, during_fit):
    Path('items.csv').write_text('item,title,author\na,A,X\nb,B,X\nc,C,X\n')
    hsal(f'{FIT} --items items.csv --min-rating 2')
    # The new fit has dropped a row, and has corrected an author.
    Path('log.csv').write_text(LOG.replace('bob,a,2024-02-01,3\n', ''))
    Path('items.csv').write_text('item,title,author\na,A,Y\nb,B,X\nc,C,X\n')
    Path('more.csv').write_text('item,title,author\na,Aa,X\nd,D,Z\n')
    new = ['bob,c,2024-02-02,2', *['cy,c,2024-03-02,5'] * 2, 'di,d,2024-04-01,3']
    Path('new.csv').write_text(HEADER + '\n'.join([*new, 'di,a,2024-04-02,1']))
    err = during_fit(
        f'{FIT} --items items.csv --min-rating 2',
        'update m.hsal new.csv --items more.csv',
        'forget m.hsal --user ann',
    )
    assert 'kept 2 events and 1 items' in err and '1 event(s) left out' in err
    assert events() == ['bob c', 'cy b', 'cy c', 'cy c', 'di d']
    model = Recommender.load('m.hsal')
    assert model.events['rating'].tolist() == [2, 5, 5, 5, 3]
    assert model.seen_only[['user', 'item']].to_numpy().tolist() == [['di', 'a']]
    items = model.items.set_index('item')[['title', 'group']]
    assert items.loc[['a', 'd']].to_numpy().tolist() == [['Aa', 'Y'], ['D', 'Z']]
    assert '2 row(s) left out' in hsal('update m.hsal log.csv').err


def test_a_rating_that_falls_below_the_minimum_ends_its_event(hsal, during_fit):
    hsal(f'{FIT} --min-rating 2')
    Path('new.csv').write_text(f'{HEADER}ann,b,2024-01-02,1\ncy,b,2024-03-01,3')
    Path('other.hsal').write_bytes(Path('m.hsal').read_bytes())
    err = hsal('update other.hsal new.csv').err
    assert 'added 0 events (1 were known)' in err and 'corrected 2 rating(s)' in err
    err = during_fit(f'{FIT} --min-rating 2', 'update m.hsal new.csv')
    assert 'another fit' not in err
    assert events() == ['bob a', 'bob c', 'cy b', 'cy c']
    offered = hsal('recommend m.hsal --user ann --min-support 1').table
    assert offered['item'].tolist() == ['c']


def test_without_times_and_from_a_warm_start_of_another_file(hsal, during_fit):
    hsal(f"{FIT} --time ''")
    Path('other.hsal').write_bytes(Path('m.hsal').read_bytes())
    hsal('forget m.hsal --user ann')
    Path('new.csv').write_text(f'{HEADER}bob,b,2024-04-01,3')
    during_fit(f'{FIT} --warm-start other.hsal', 'update m.hsal new.csv')
    assert events() == ['bob a', 'bob c', 'cy b', 'cy c', 'bob b']


def test_the_model_of_another_log_is_replaced_but_for_its_forgetting(during_fit):
    Path('other.csv').write_text(LOG.replace('bob', 'bea'))
    others = [FIT.replace('log.csv', 'other.csv'), 'forget m.hsal --user ann']
    assert 'another fit wrote m.hsal' in during_fit(FIT, *others)
    assert events() == ['bob a', 'bob c', 'cy b', 'cy c']


def test_the_lock_is_tried_before_the_training(during_fit, refuse):
    os.mkdir('m.hsal.lock')
    assert 'm.hsal.lock' in refuse(FIT)
    assert not Path('m.hsal.checkpoint').exists()


def test_a_damaged_model_is_replaced_and_a_newer_one_is_not(
    hsal, refuse, during_fit, monkeypatch
):
    Path('m.hsal').write_bytes(b'PK\x03\x04')
    assert 'no whole model' in hsal(FIT).err
    monkeypatch.setattr(
        'torch_geometric_hsal.recommender.storage.model_file.VERSION', 2
    )
    assert 'newer release' in refuse(FIT)


def test_changes_to_a_model_in_milliseconds_are_kept_in_seconds(during_fit):
    log = read_events('log.csv')
    model = Recommender(max_epochs=1, progress=False)
    model.fit(log.assign(time=log['time'] * 1000)).save('m.hsal')
    Path('new.csv').write_text('user,item,date\nann,d,2024-04-01\n')
    Path('items.csv').write_text(
        'item,release,withdrawn\nd,2024-04-01,2024-04-02\ne,,yes\n'
    )
    during_fit(FIT, 'update m.hsal new.csv --items items.csv')
    model, april = Recommender.load('m.hsal'), 1_711_929_600
    items = model.items.set_index('item')
    assert model.events['time'].max() == items['release']['d'] == april
    assert items['withdrawn'][['d', 'e']].tolist() == [april + 86_400, True]
