import copy

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender, Targets, build_graph
from torch_geometric_hsal.candidates.words_and_vectors import SimilarWords
from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.events.feedback import MAX_KINDS

EVENTS, ITEMS = tables()
END = EVENTS['time'].max()


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_appended_events_count_as_in_a_graph_built_at_once(kind):
    model = copy.deepcopy(trained(kind))
    model.recommend()
    # Some come late, some are new, and the new ids sort last, as they are numbered.
    late = EVENTS[100:110].assign(item='i5', time=lambda x: x['time'] + 1)
    new = pd.DataFrame({'user': ['zz', 'u1', 'zz'], 'item': ['i2', 'zz', 'zz']})
    new = pd.concat([new.assign(time=END + 5), late])
    frame = model.append(pd.concat([EVENTS[-50:], new])).recommend(k=1000)

    data, ids = build_graph(pd.concat([EVENTS, new]), ITEMS)
    assert ids.user.raw.equals(model.ids.user.raw)
    assert ids.item.raw.equals(model.ids.item.raw)
    user = torch.arange(len(ids.user))
    cutoff = torch.full_like(user, len(EVENTS) + len(new) - 1)
    score = model.served_score(data, Targets(user, cutoff))
    assert len(frame) == score.isfinite().sum()
    expected = score[ids.user.find(frame['user']), ids.item.find(frame['item'])]
    np.testing.assert_allclose(frame['score'], expected, atol=1e-5)
    assert len(model.recommend(history=['zz'])) == 10


@pytest.mark.parametrize('times', ['fractions', 'none'])
def test_appended_events_count_as_in_the_model_loaded_anew(tmp_path, times):
    random, items = np.random.default_rng(0), ITEMS.drop(columns='release')
    events = EVENTS.assign(
        rating=random.integers(1, 6, len(EVENTS)),
        kind=random.choice(['loan', 'view'], len(EVENTS)),
        time=EVENTS['time'] + (0.5 if times == 'fractions' else 0),
    ).drop(columns=['time'] * (times == 'none'))
    events.loc[620::30, 'user'] = 'new'
    events.loc[610::10, 'item'] = random.choice(items['item'][-9:], 29)
    model = untrained(predict='loan', exclude_seen=False)
    model.fit(events[:600], items, max_steps=3).recommend(history=['i1'])
    requests = [
        {},
        {'users': ['new', 'stranger'], 'on_unknown': 'ignore'},
        {'history': ['i1', 'i2', 'i1']},
        {'users': ['new', 'u1'], 'recent': ['i5']},
        {'at': EVENTS['time'][650]} if times != 'none' else {},
    ]
    model.append(events[600:800]).recommend(['u1'])
    model.append(events[750:802]).save(tmp_path / 'model')
    plain = Recommender.load(tmp_path / 'model')
    requests += [{'min_support': 1}, {'novelty': 0.5}, {'exclude_seen': True}]
    for request in requests:
        assert_frame_equal(model.recommend(**request), plain.recommend(**request))
    assert_frame_equal(model.similar(), plain.similar())


def test_what_depends_on_the_items_alone_is_kept_until_they_change(monkeypatch):
    model, built, build = copy.deepcopy(trained()), [], SimilarWords.build_index
    monkeypatch.setattr(
        SimilarWords, 'build_index', lambda *x: built.append(1) or build(*x)
    )
    event = {'user': ['u1'], 'item': ['i1'], 'time': [END + 1]}
    model.append(event).recommend(['u1'])
    model.append(event | {'item': ['i2']}).recommend(['u1'], min_support=1)
    assert len(built) == 1
    model.append(event, {'item': ['i1'], 'title': ['Another']}).recommend(['u1'])
    assert len(built) == 2


def test_copies_of_a_model_take_their_own_events():
    model = copy.deepcopy(trained())
    model.recommend()
    event = {'user': ['u1'], 'item': ['i1'], 'time': [END + 1]}
    one, other = model.append(event), copy.copy(model)
    for each, item in ((one, 'i2'), (other, 'i3')):
        each.append(event | {'item': [item]})
    assert [x.events['item'].iloc[-1] for x in (one, other)] == ['i2', 'i3']
    assert one.data['interacts'].num_edges == len(EVENTS) + 2


def test_a_new_volume_leads_for_whoever_has_just_read_the_rest():
    model = copy.deepcopy(trained())
    out = ITEMS[ITEMS['release'].isna() & ~ITEMS['item'].str.endswith('b')]
    series = out['series'].value_counts().idxmax()
    volumes = out[out['series'] == series].sort_values('position')
    last = volumes.iloc[-1]
    times = END + 1 + np.arange(len(volumes))
    model.append(
        {'user': ['ann'] * len(volumes), 'item': volumes['item'], 'time': times},
        volumes[-1:].assign(item='new', title='New', position=last['position'] + 0.5),
    )
    top = model.recommend(['ann']).iloc[0]
    assert (top['item'], top['title']) == ('new', 'New')
    assert top['reason'] == f'next in {series} after {last["title"]}'


def test_the_same_export_again_changes_nothing():
    model = copy.deepcopy(trained()).append(EVENTS, ITEMS)
    assert_frame_equal(model.events, trained().events)
    assert_frame_equal(model.recommend(), trained().recommend())


@pytest.mark.parametrize(
    'events, items, message',
    [
        ({'user': ['new'], 'item': ['new']}, None, "need a column 'time'"),
        ({'user': ['new'], 'item': [None], 'time': [END]}, None, 'an id is missing'),
        (
            {'user': ['new'], 'item': ['new'], 'time': ['soon']},
            None,
            'no number and no date',
        ),
        (
            {'user': ['new'], 'item': ['new'], 'time': [END]},
            {'item': ['new'], 'series': ['S'], 'position': ['first']},
            'a position must be a number',
        ),
    ],
)
def test_a_failed_append_changes_nothing(events, items, message):
    model = copy.deepcopy(trained('paper'))
    with pytest.raises(ValueError, match=message):
        model.append(events, items)
    assert 'new' not in model.ids.user and 'new' not in model.ids.item
    assert_frame_equal(model.recommend(), trained('paper').recommend())


def test_the_callers_tables_are_not_shared():
    events, items = EVENTS.copy(), ITEMS.copy()
    model = untrained(max_epochs=1).fit(events, items)
    for table in (events, model.events):
        table.loc[5, 'time'] = 0
    for table in (items, model.items):
        table.loc[5, ['position', 'title']] = [0, 'changed']
    assert_frame_equal(model.events, EVENTS)
    assert_frame_equal(model.items, trained().items)


def test_ratings_and_kinds_that_the_model_lacks_bring_one_warning():
    with pytest.warns(UserWarning, match='ratings and kinds are ignored') as caught:
        copy.deepcopy(trained()).append(EVENTS[-5:].assign(rating=5, kind='loan'))
    assert len(caught) == 1


def test_more_kinds_than_a_model_holds_are_refused():
    rows = EVENTS[:MAX_KINDS].assign(kind=range(MAX_KINDS))
    log = EventLog.of(rows, feedback=['kind']).append(rows)
    with pytest.raises(ValueError, match=f"such as 'new', .* {MAX_KINDS} at most"):
        log.append(EVENTS[-1:].assign(kind='new'))


def test_a_file_without_times_that_is_sorted_by_user(tmp_path):
    events = pd.DataFrame({'user': np.arange(180) // 3, 'item': np.arange(180) % 50})
    model = untrained(max_epochs=1).fit(events, max_steps=1)
    assert model.events['user'].tolist() == [*range(60)] * 3
    model.append(events).save(tmp_path / 'model.hsal')
    assert_frame_equal(Recommender.load(tmp_path / 'model.hsal').events, model.events)
    assert len(model.events) == len(events)
