import numpy as np
import pytest

from torch_geometric_hsal.events.feedback import MAX_KINDS
from torch_geometric_hsal.io import read_events, read_items

pytestmark = pytest.mark.filterwarnings('error')

LOG = 'user,item,time,Stars,Event Type\na,1,9,"4,5",View\na,2,7,,view\na,3,8,1,\n'


def test_unasked_there_are_no_further_columns(write):
    events = read_events(write(LOG), rating='Stars', kind='Event Type')
    assert list(events) == ['user', 'item', 'time']
    assert list(read_items(write('item,text,tags\n1,a,b\n'))) == ['item']


def test_ratings_and_kinds_follow_their_rows(write):
    events = read_events(write(LOG), include=['rating', 'kind'])
    assert events['item'].tolist() == ['2', '3', '1']
    np.testing.assert_array_equal(events['rating'], [np.nan, 1, 4.5])
    assert events['kind'].fillna('').tolist() == ['view', '', 'view']
    assert events.attrs['report']['columns']['kind'] == 'Event Type'
    assert 'kind' not in read_events(write(LOG), include='kind', kind='')
    assert 'rating' not in read_events(write('user,item\na,1\n'), include='rating')
    with pytest.raises(ValueError, match="not 'tags'"):
        read_events(write(LOG), include='tags')


@pytest.mark.parametrize(('heading', 'rating'), [('My Rating', np.nan), ('rating', 0)])
def test_only_some_exports_write_zero_for_unrated(write, heading, rating):
    events = read_events(write(f'user,item,{heading}\na,1,0\n'), include='rating')
    np.testing.assert_array_equal(events['rating'], [rating])


def test_unusable_columns_are_ignored(write):
    rows = ''.join(f'a,{n},PG,e{n}\n' for n in range(MAX_KINDS + 1))
    with pytest.warns(UserWarning) as caught:
        path = write('user,item,rating,event\n' + rows)
        assert list(read_events(path, include=['rating', 'kind'])) == ['user', 'item']
    assert [warning.message.options for warning in caught] == [['rating'], ['kind']]
    with pytest.warns(UserWarning, match="ignored 'genre', which holds no words"):
        assert 'tags' not in read_items(write('item,genre\n1,7\n'), include='tags')


def test_a_few_words_among_ratings_count_as_unrated(write):
    path = write('user,item,rating\na,1,5\na,2,dnf\na,3,2\n')
    with pytest.warns(UserWarning, match="first 'dnf' in row 3"):
        events = read_events(path, include='rating')
    np.testing.assert_array_equal(events['rating'], [5, np.nan, 2])


@pytest.mark.parametrize('tags', ['War|Sea', '"War, Sea"', "\"['War', 'Sea']\""])
def test_text_and_tags(write, tags):
    path = write(f'item,Synopsis,Genres\n1,A long trip.,{tags}\n2,,N/A\n')
    items = read_items(path, include=['text', 'tags'])
    assert items.fillna('').to_numpy().tolist() == [
        ['1', 'A long trip.', 'War; Sea'],
        ['2', '', ''],
    ]


def test_a_review_is_no_description(write):
    path = write('user,item,text\na,1,Loved it\n')
    assert 'text' not in read_items(path, include='text')
    assert read_items(path, include='text', text='text')['text'][0] == 'Loved it'


def test_the_reader_takes_as_many_kinds_as_a_model_holds(write):
    rows = [f'ann,a,k{n}\n' for n in range(MAX_KINDS + 1)]
    path = write(''.join(['user,item,kind\n', *rows[1:]]))
    assert read_events(path, include='kind')['kind'].nunique() == MAX_KINDS
    with pytest.warns(UserWarning, match=f'over {MAX_KINDS} different'):
        read_events(write(''.join(['user,item,kind\n', *rows])), include='kind')


def test_a_log_describes_items_only_by_columns_that_their_events_agree_on(write):
    path = write(
        'user,item,description,category\n'
        'ann,a,renewed by phone,Crime\nbob,a,came back wet,Crime\n'
    )
    with pytest.warns(UserWarning, match="'description', which differs between"):
        items = read_items(path, include=['text', 'tags'])
    assert items.to_dict('list') == {'item': ['a'], 'tags': ['Crime']}
    assert 'text' in read_items(path, include='text', text='description')
