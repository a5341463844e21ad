from pandas.testing import assert_frame_equal

from torch_geometric_hsal import read_events

LOG = """user,item,date,rating,shelf,minutes
ann,unrated,2024-01-09,,read,90
ann,liked,2024-01-08,5,read,90
ann,disliked,2024-01-08,1,read,90
ann,wished,2024-01-06,0,To Read,90
ann,refunded,2024-01-05,1,refunded,90
ann,trailer,2024-01-04,,trailer,90
ann,glimpsed,2024-01-03,1,read,2
ann,dropped,2024-01-02,1,lost,90
,nobody's,2024-01-02,1,read,90
ann,undated,some day,1,read,90
bob,first,2024-01-01,4,read,90
"""
OPTIONS = {'min_rating': 4, 'drop': 'shelf=lost', 'at_least': 'minutes=10'}


def test_only_rows_that_their_rating_alone_drops_are_seen(write):
    rows = read_events(write(LOG), include='seen_only', **OPTIONS)
    assert [*zip(rows['item'], rows['seen_only'], rows['time'] // 86400 - 19722)] == [
        ('first', False, 1),
        ('undated', True, 1),
        ('disliked', True, 8),
        ('liked', False, 8),
        ('unrated', True, 9),
    ]
    events = rows[~rows.pop('seen_only')].reset_index(drop=True)
    assert_frame_equal(events, read_events(write(LOG), **OPTIONS))


def test_a_seen_row_takes_the_stand_in_for_its_time(write):
    path = write('user,item,date,rating\nann,a,2024-01-01,5\nann,b,,1\n')
    rows = read_events(path, include='seen_only', min_rating=4, undated='2024-01-03')
    assert rows['time'].diff().tolist()[1] == 2 * 86400
