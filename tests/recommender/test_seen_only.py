import copy

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender, build_graph
from torch_geometric_hsal.events.event_log import EventLog

EVENTS, ITEMS = tables()
END = EVENTS['time'].max()


def offered(model, user, **options):
    frame = model.recommend(
        [user], k=999, on_unknown='ignore', min_support=1, **options
    )
    return set(frame['item'])


def best(user):
    return trained().recommend([user], on_unknown='ignore')['item'][0]


def seen(*users):
    items = [*map(best, users)]
    return pd.DataFrame(
        {'user': users, 'item': items, 'time': END + 10, 'seen_only': True}
    )


@pytest.fixture
def model():
    return copy.deepcopy(trained()).append(seen('u1', 'u2', 'stranger'))


@pytest.mark.parametrize('user', ['u1', 'stranger'])
def test_a_seen_item_is_withheld_from_its_own_time_on(model, user, tmp_path):
    model.append(seen(user)).save(tmp_path / 'm.hsal')
    for each in (model, Recommender.load(tmp_path / 'm.hsal')):
        assert len(each._serving.log.seen_only) == 3
        assert best(user) not in offered(each, user)
        assert best(user) not in offered(each, user, at=END + 10)
        assert best(user) in offered(each, user, at=END + 9)
        assert best(user) in offered(each, user, exclude_seen=False)


def test_recent_rows_count_as_seen_and_not_as_events(model):
    users, rows = ['u3', 'u1', 'stranger'], seen('u1', 'u2', 'stranger')
    event = pd.DataFrame({'user': ['u3'], 'item': 'i7', 'time': END + 5})
    expected = model.recommend(users, recent=event, on_unknown='ignore')
    recent = pd.concat([rows, event])
    found = trained().recommend(users, recent=recent, on_unknown='ignore')
    assert_frame_equal(found, expected)
    assert best('u1') in offered(trained(), 'u1', recent=rows, at=END + 9)
    assert best('u1') in offered(trained(), 'u1', recent=rows, exclude_seen=False)
    undated = rows.drop(columns='time')
    assert best('u1') not in offered(trained(), 'u1', recent=undated, at=END)


def test_seen_rows_change_no_score_and_are_no_events(model):
    rows = pd.concat([seen('u1', 'stranger'), EVENTS])
    fitted = untrained().fit(rows, ITEMS)
    assert best('u1') not in offered(fitted, 'u1')
    assert_frame_equal(fitted.events, trained().events)
    assert_frame_equal(fitted.recommend(['u3']), trained().recommend(['u3']))
    data, _ = build_graph(rows, edge_attr='time')
    assert len(data['user', 'interacts', 'item'].edge_attr) == len(EVENTS)


def test_a_warm_start_keeps_them_but_for_users_who_are_gone(model):
    model.fit(EVENTS[EVENTS['user'] != 'u2'], ITEMS, warm_start=True)
    assert model._serving.log.seen_only.user_ids.raw.tolist() == ['stranger', 'u1']
    assert best('u1') not in offered(model, 'u1')


def test_a_row_counts_once_the_catalogue_has_its_item(model):
    model.append(seen('u1').assign(item='new')).append(EVENTS[:0], {'item': ['new']})
    assert 'new' in offered(model, 'u2') - offered(model, 'u1')


def test_only_predicted_kinds_count():
    rows = {'user': [0] * 3, 'item': [0, 1, 2], 'kind': ['buy', 'view', 'Buy']}
    rows['seen_only'] = [False, True, True]
    log = EventLog.of(rows, feedback=['kind'], predict=('buy',))
    assert log.seen_only.table().to_dict('list') == {'user': [0], 'item': [2]}


def test_bad_rows_are_refused(model):
    with pytest.raises(ValueError, match='True or False'):
        model.append(seen('u1').assign(seen_only='no'))
    with pytest.raises(ValueError, match="need a column 'time'"):
        model.append(seen('u1').drop(columns='time'))
