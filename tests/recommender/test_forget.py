import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.data.words import Words

FORMAT_1 = Path(__file__).parent / 'stored/format_1'


def copy_of(kind='timeline'):
    return copy.deepcopy(trained(kind))


def counted(model):
    """What rests on the log alone, and not on the weights."""
    popular = model.recommend(history=[], k=1000)
    return popular[['item', 'score', 'reason']], model.events


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_the_log_is_one_that_never_had_them(kind, tmp_path):
    events, items = tables()
    copy_of(kind).forget(['u3', 'u40']).save(tmp_path / 'model.hsal')
    model = Recommender.load(tmp_path / 'model.hsal')
    fresh = untrained(kind, max_epochs=1)
    fresh.fit(events[~events['user'].isin(['u3', 'u40'])], items, max_steps=1)
    assert model.ids.user.raw.equals(fresh.ids.user.raw)
    for ours, theirs in zip(counted(model), counted(fresh)):
        assert len(ours) > 10
        by = list(ours)
        pd.testing.assert_frame_equal(
            ours.sort_values(by, ignore_index=True),
            theirs.sort_values(by, ignore_index=True),
        )
    with pytest.raises(KeyError, match='u3'):
        model.recommend(['u3'])


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_forgetting_undoes_an_append(kind, tmp_path):
    model, (events, _) = copy_of(kind), tables()
    lists, similar = model.recommend(), model.similar(min_support=1)
    model.save(tmp_path / 'before.hsal')
    new = events[100:120].assign(user='someone new')
    model.append(pd.concat([new, new[:1].assign(item='only hers')]))
    assert not model.similar(min_support=1).equals(similar)
    model.forget(['someone new']).save(tmp_path / 'after.hsal')
    pd.testing.assert_frame_equal(model.recommend(), lists)
    pd.testing.assert_frame_equal(model.similar(min_support=1), similar)
    before, after = (tmp_path / f'{x}.hsal' for x in ('before', 'after'))
    assert before.read_bytes() == after.read_bytes()


def test_the_papers_user_row_goes_and_the_others_stay_with_their_users(tmp_path):
    def rows(model):
        table = model.network.encoder.user_embedding.weight.detach().numpy()
        return dict(zip(model.ids.user.raw, map(np.ndarray.tobytes, table)))

    before = rows(trained('paper'))
    model = copy_of('paper').forget(['u3'])
    model.save(tmp_path / 'model.hsal')
    stored = (tmp_path / 'model.hsal').read_bytes()
    assert before.pop('u3') not in stored
    assert before['u4'] in stored
    assert rows(model) == before


def test_an_item_that_only_they_took_loses_what_it_learnt():
    events, items = tables()
    hers = pd.DataFrame({'user': 'bea', 'item': ['a', 'b', 'c'], 'time': 10**9})
    listed = pd.DataFrame({'item': ['a', 'b'], 'title': ['Bees', 'b']})
    model = untrained(max_epochs=1)
    model.fit(pd.concat([events, hers]), pd.concat([items, listed]), max_steps=3)
    before = dict(zip(model.ids.item.raw, model.network.table.detach().clone()))
    model.forget(['bea'])
    after = dict(zip(model.ids.item.raw, model.network.table.detach()))
    assert before.keys() - after.keys() == {'b', 'c'}
    words, at = model._serving.log.words, model.ids.item.to_index(['a']).numpy()
    reset = after.pop('a') - model.network.words(words.word[at], words.weight[at])[0]
    assert torch.allclose(reset, torch.stack([*after.values()]).mean(dim=0), atol=1e-6)
    assert all(torch.equal(row, before[item]) for item, row in after.items())
    assert model.items.set_index('item')['title']['a'] == 'Bees'
    assert len(model.recommend(['u1'])) == 10


@pytest.mark.parametrize(
    ('users', 'before', 'after'),
    [(None, 300, None), (None, None, 600), (None, 600, 300), (['u1', 'u2'], 600, 100)],
)
def test_an_event_goes_if_it_meets_all_that_is_given(users, before, after):
    events = trained().events
    before, after = (x and events['time'][x] for x in (before, after))
    goes = events['time'].between(after or 0, before or np.inf, inclusive='neither')
    goes &= events['user'].isin(users or events['user'])
    model = copy_of().forget(users, before=before, after=after)
    assert goes.any()
    pd.testing.assert_frame_equal(model.events, events[~goes].reset_index(drop=True))
    assert set(model.ids.user.raw) == set(events['user'][~goes])


def test_a_date_is_its_midnight_in_utc():
    events = trained().events
    day = pd.to_datetime(events['time'][400], unit='s').normalize()
    model = copy_of().forget(before=f'{day:%Y-%m-%d}')
    assert len(model.events) == (events['time'] >= day.timestamp()).sum() < len(events)


@pytest.mark.parametrize(
    ('arguments', 'error', 'message'),
    [
        ({}, ValueError, 'Say what to forget'),
        ({'users': 'u1'}, TypeError, 'a list of ids'),
        ({'users': ['u1', 'nobody']}, KeyError, "Unknown user 'nobody'"),
        ({'after': 0}, ValueError, 'every event'),
        ({'before': 5, 'after': 9}, ValueError, 'one and then the other'),
        ({'before': 'soon'}, ValueError, 'must be a number or a date'),
    ],
)
def test_a_refusal_changes_nothing(arguments, error, message):
    model = copy_of()
    with pytest.raises(error, match=message):
        model.forget(**arguments)
    pd.testing.assert_frame_equal(model.events, trained().events)


@pytest.mark.parametrize('users', [[], ['nobody']])
def test_nobody_is_not_everybody(users):
    model = copy_of().forget(users, on_unknown='ignore')
    pd.testing.assert_frame_equal(model.events, trained().events)


@pytest.mark.parametrize('name', ['timeline', 'paper'])
def test_a_model_of_format_1_forgets(name, tmp_path):
    model = Recommender.load(FORMAT_1 / f'{name}.hsal')
    events, user = model.events, model.ids.user.raw[0]
    model.forget([user]).save(tmp_path / 'model.hsal')
    model = Recommender.load(tmp_path / 'model.hsal')
    others = events[events['user'] != user].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.events, others)
    assert set(model.recommend()['user']) == set(others['user'])
    assert model.first_version == 1


def test_rows_that_only_count_as_seen_go_too(tmp_path):
    model, users = copy_of(), ['card-7f3a9c51', 'u1', 'u2']
    time = model.events['time'].max()
    model.append(
        pd.DataFrame({'user': users, 'item': 'i1', 'time': time, 'seen_only': True})
    )
    model.forget(users[:2]).save(tmp_path / 'model.hsal')
    assert users[0].encode() not in (tmp_path / 'model.hsal').read_bytes()
    assert model._serving.log.seen_only.table()['user'].tolist() == ['u2']
    assert len(model.forget(after=time - 1)._serving.log.seen_only) == 0


@pytest.mark.parametrize('unread', [[], ['zyx unread']])
def test_the_words_that_only_their_items_had_go_too(unread, tmp_path):
    events, hers = tables()[0], ['zyx bees', 'zyx debt']
    rows = pd.DataFrame({'user': 'bea', 'item': hers * 3, 'time': 10**9 + np.arange(6)})
    items = pd.DataFrame({'item': hers + unread, 'title': hers + unread})
    model = untrained(max_epochs=1).fit(pd.concat([events, rows]), items)
    assert model.network.words.weight.any()
    model.forget(['bea']).save(tmp_path / 'model.hsal')

    model = Recommender.load(tmp_path / 'model.hsal')
    assert len(model.network.words.weight) == 0
    gone = Words.fit(pd.DataFrame({'title': ['bees', 'debt']})).vocabulary
    assert not np.isin(gone, model._serving.log.words.vocabulary).any()
    table = model.network.table.detach()
    if unread:
        mean = table[:-1].mean(dim=0) - model.network.words.centre
        torch.testing.assert_close(table[-1], mean)
    model.append(events[:0], {'item': ['new'], 'title': ['zyx bees']})
    assert len(model.recommend(['u1'], min_support=3)) == 10
    model.fit(model.events, model.items, warm_start=True, max_steps=1)
