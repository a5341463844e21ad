from pathlib import Path

import pytest

from torch_geometric_hsal import Recommender, read_events

HEADER = 'Who;Title;Date;Status\n'
EXPORT = """ann;Rocky;14/03/2021;seen
ann;Alien;13/03/2021;seen
bob;Rocky;12/03/2021;seen
bob;Alien;11/03/2021;seen
"""


@pytest.mark.usefixtures('in_library')
def test_an_overlapping_export_doubles_nothing(hsal):
    header, *rows = Path('loans.csv').read_text().splitlines()
    new = [header, *rows[-5:], 'new,4,2025-01-01', 'new,x,2025-01-02']
    Path('new.csv').write_text('\n'.join(new))
    err = hsal('update library.hsal new.csv').err
    assert 'added 2 events (5 were known), 1 users and 1 items' in err
    assert "such as 'x', count as standalone until --items lists them" in err
    assert 'added 0 events (7 were known)' in hsal('update library.hsal new.csv').err
    assert len(hsal('recommend library.hsal --user new').table) == 10


@pytest.mark.usefixtures('in_library')
def test_a_new_volume_joins_its_series(hsal):
    before = Recommender.load('library.hsal').items
    first = before.dropna(subset='series').iloc[0]
    title = f'More ({first["series"]}, #99)'
    Path('new.csv').write_text(f'book_id,Title,Author\nx,"{title}",{first["group"]}\n')
    hsal('update library.hsal loans.csv --items new.csv')
    after = Recommender.load('library.hsal').items
    assert after.iloc[-1][['item', 'series', 'position']].tolist() == [
        'x',
        first['series'],
        99,
    ]
    assert after[:-1].astype(object).equals(before.astype(object))


@pytest.mark.usefixtures('in_library')
def test_a_column_that_is_named_is_used_or_warned_of(hsal):
    Path('new.csv').write_text('user,item,time,Score,Deed\nnew,x,2025-01-01,4,buy\n')
    Path('more.csv').write_text('item,Title,About\nx,Up,A house flies\n')
    named = '--rating Score --kind Deed --text About'
    err = hsal(f'update library.hsal new.csv --items more.csv {named}').err
    assert '--rating is ignored' in err
    assert '--kind is ignored' in err
    assert Recommender.load('library.hsal').items['text'].iloc[-1] == 'A house flies'


def test_a_new_export_is_read_as_the_first_was(hsal):
    Path('old.csv').write_text(HEADER + EXPORT)
    options = '--user Who --drop Status=trailer --min-count 2'
    hsal(f'fit old.csv {options} --set max_epochs=1 --out films.hsal')
    # Alone, it shows neither that the day comes first nor that the newest row does.
    rows = ['cy;Rocky II;03/04/2021;seen', 'cy;Rocky;03/04/2021;seen']
    Path('new.csv').write_text(HEADER + '\n'.join([*rows, 'cy;Up;03/04/2021;trailer']))
    hsal('update films.hsal new.csv')
    model = Recommender.load('films.hsal')
    assert model.events[4:].to_numpy().tolist() == [
        ['cy', 'Rocky', 1617408000],
        ['cy', 'Rocky II', 1617408000],
    ]
    positions = model.items.set_index('item')['position'].dropna()
    assert positions.to_dict() == {'Rocky': 1, 'Rocky II': 2}

    Path('new.csv').write_text('Name;Title;Date;Status\ndi;Alien;04/04/2021;seen')
    assert 'added 1 events' in hsal('update films.hsal new.csv --user Name').err


@pytest.mark.usefixtures('in_library')
def test_a_bad_export_leaves_the_model_as_it_was(refuse):
    before = Path('library.hsal').read_bytes()
    Path('new.csv').write_text('user,item\nann,1\n')
    assert "need a column 'time'" in refuse('update library.hsal new.csv')
    assert Path('library.hsal').read_bytes() == before


@pytest.mark.usefixtures('in_library')
def test_unknown_keys_of_the_recipe_survive(hsal):
    model = Recommender.load('library.hsal')
    model.metadata['hsal_command']['later'] = [1]
    model.metadata['hsal_command']['options']['later'] = 2
    model.save('library.hsal')
    assert 'added 0 events' in hsal('update library.hsal loans.csv').err
    assert Recommender.load('library.hsal').metadata == model.metadata


PLAYS = """user,artist,track,date,played_at
ann,Ash,Intro,2021-03-13,2021-03-13 10:00
ann,Elm,Intro,2021-03-14,2021-03-14 10:00
ann,Elm,Coda,2021-03-15,2021-03-15 10:00
"""


def test_an_export_that_alone_would_be_read_otherwise_doubles_nothing(hsal):
    Path('old.csv').write_text(PLAYS)
    hsal('fit old.csv --set max_epochs=1 --out plays.hsal')
    Path('new.csv').write_text(
        'user,artist,track,track_id,date,played_at\n'
        'ann,Elm,Intro,1,2021-03-14,2021-03-14 10:00\n'
        'ann,Oak,Coda,2,2021-03-16,\n'
        'ann,Oak,Dawn,3,2021-03-17,\n'
    )
    assert 'added 2 events (1 were known)' in hsal('update plays.hsal new.csv').err
    for export in ('old.csv', 'new.csv'):
        assert 'added 0 events' in hsal(f'update plays.hsal {export}').err
    items = Recommender.load('plays.hsal').events['item'].tolist()
    assert items == ['Intro (Ash)', 'Intro (Elm)', 'Coda', 'Coda (Oak)', 'Dawn']


def test_a_later_namesake_is_a_new_item_unless_the_model_has_merged_them(hsal):
    rows = ['user,date,Title,Year', 'a,2024-01-01,Salt,1974', 'a,2024-01-02,Up,2009']
    Path('old.csv').write_text('\n'.join(rows))
    Path('new.csv').write_text('\n'.join([*rows, 'a,2024-01-03,Salt,2010']))
    hsal('fit old.csv --set max_epochs=1 --out films.hsal')
    assert '0 users and 1 items' in hsal('update films.hsal new.csv').err
    assert 'added 0 events' in hsal('update films.hsal new.csv').err
    merged = read_events('new.csv', namesakes='')
    Recommender(max_epochs=1, progress=False).fit(merged).save('films.hsal')
    assert 'added 0 events' in hsal('update films.hsal new.csv').err


@pytest.mark.parametrize('at_fit', ['--items songs.csv', ''])
def test_a_later_namesake_is_a_new_item_beside_a_file_of_items(hsal, at_fit):
    Path('old.csv').write_text(PLAYS)
    Path('songs.csv').write_text('track,Brand\nCoda,E. L. M.\nDawn,O. A. K.\n')
    hsal(f'fit old.csv {at_fit} --set max_epochs=1 --out plays.hsal')
    for day, plays in enumerate(['Oak,Coda Oak,Dawn Oak,Dusk', 'Ash,Dawn Ash,Dusk']):
        rows = [f'bob,{x},,2021-04-0{day + 1} 10:00\n' for x in plays.split()]
        Path(f'{day}.csv').write_text(''.join([PLAYS, *rows]))
        hsal(f'update plays.hsal {day}.csv {"" if day else "--items songs.csv"}')
    for export in ('old.csv', '0.csv', '1.csv --items songs.csv'):
        assert 'added 0 events' in hsal(f'update plays.hsal {export}').err
    items = Recommender.load('plays.hsal').events['item'].tolist()
    assert items[2:] == [
        'Coda',
        'Coda (Oak)',
        'Dawn',
        'Dusk',
        'Dawn (Ash)',
        'Dusk (Ash)',
    ]
    hsal('forget plays.hsal --user bob')
    assert not at_fit or b'Dusk' not in Path('plays.hsal').read_bytes()


def test_a_model_made_in_python_reads_exports_as_read_events_does(hsal):
    Path('old.csv').write_text(PLAYS)
    with pytest.warns(UserWarning):
        events = read_events('old.csv')
    Recommender(max_epochs=1, progress=False).fit(events).save('plays.hsal')
    assert 'added 0 events (3 were known)' in hsal('update plays.hsal old.csv').err


def test_a_model_made_in_python_keeps_the_times_that_it_was_given(hsal):
    Path('old.csv').write_text(PLAYS)
    events = read_events('old.csv', time='date', namesakes='')
    Recommender(max_epochs=1, progress=False).fit(events).save('plays.hsal')
    assert 'added 0 events (3 were known)' in hsal('update plays.hsal old.csv').err


def test_a_model_without_stored_columns_keeps_the_choices_of_its_release(hsal):
    Path('old.csv').write_text(PLAYS)
    hsal("fit old.csv --time date --namesakes '' --set max_epochs=1 --out plays.hsal")
    model = Recommender.load('plays.hsal')
    recipe = {'options': {}, 'item_heading': 'track', 'has_items_file': False}
    model.metadata['hsal_command'] = recipe
    stored = Path(__file__).parents[1] / 'recommender/stored/format_1/timeline.hsal'
    model.reader_options = Recommender.load(stored).reader_options
    model.save('plays.hsal')
    for command in (
        'fit old.csv --warm-start plays.hsal --out plays.hsal',
        'update plays.hsal old.csv',
    ):
        assert 'added 0 events (3 were known)' in hsal(command).err
    assert Recommender.load('plays.hsal').metadata['hsal_command'] == recipe


@pytest.mark.usefixtures('in_library')
def test_what_a_whole_catalogue_lacks_is_withdrawn_until_it_returns(hsal, refuse):
    def offered():
        return set(hsal('recommend library.hsal --all').table['item'])

    before = offered()
    gone, lines = min(before), Path('books.csv').read_text().splitlines()
    kept = [x for x in lines if not x.startswith(f'{gone},')]
    Path('weeded.csv').write_text('\n'.join(kept))
    hsal('update library.hsal --items weeded.csv')
    assert offered() == before
    update = 'update library.hsal --withdraw-missing --items'
    assert 'withdrew 1 item(s)' in hsal(f'{update} weeded.csv').err
    hsal('update library.hsal loans.csv --items books.csv')
    assert gone not in offered()
    assert '1 item(s) are on offer again' in hsal(f'{update} books.csv').err
    assert offered() == before

    for cell in ('yes', '', '2001-01-01', '2999-01-01'):
        Path('one.csv').write_text(f'book_id,Withdrawn\n{gone},{cell}\n')
        hsal('update library.hsal --items one.csv')
        assert (gone in offered()) == (cell in ('', '2999-01-01'))

    Path('new.csv').write_text('book_id,Title\nx,New\n')
    assert "has none of the model's items" in refuse(f'{update} new.csv')
    assert 'needs --items' in refuse(
        'update library.hsal loans.csv --withdraw-missing', 2
    )
    fit = 'fit loans.csv --set max_epochs=1 --out library.hsal'
    hsal(f'{fit} --items weeded.csv --withdraw-missing')
    items = Recommender.load('library.hsal').items
    assert items['item'][items['withdrawn'].notna()].tolist() == [gone]
