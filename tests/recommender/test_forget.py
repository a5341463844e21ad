import copy
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.events.words import Words

FORMAT_1 = Path(__file__).parent / 'stored/format_1'


def copy_of(kind='timeline'):
    return copy.deepcopy(trained(kind))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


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
    before, after = (members(tmp_path / f'{x}.hsal') for x in ('before', 'after'))
    assert [x for x in after if after[x] != before[x]] == ['forgotten.json']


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
    assert 'headings' in model.reader_options['events']


def test_rows_that_only_count_as_seen_go_too(tmp_path):
    model, users = copy_of(), ['card-7f3a9c51', 'u1', 'u2']
    end = model.events['time'].max()
    model.append(
        pd.DataFrame({'user': users, 'item': 'i1', 'time': end, 'seen_only': True})
    )
    model.forget(users[:2]).save(tmp_path / 'model.hsal')
    assert users[0].encode() not in (tmp_path / 'model.hsal').read_bytes()
    assert model._serving.log.seen_only.table()['user'].tolist() == ['u2']
    assert len(model.forget(after=end - 1)._serving.log.seen_only) == 0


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


@pytest.mark.parametrize('way', ['append', 'fit', 'warm start'])
def test_nothing_comes_back_but_what_happens_later(way, tmp_path):
    events, items = tables()
    model = copy_of().forget(['u3']).forget(before=events['time'][100])
    model.forget(['u5'], after=events['time'][500]).save(tmp_path / 'model.hsal')
    model, now = Recommender.load(tmp_path / 'model.hsal'), int(time.time())
    kept, model.progress = model.events, False
    # The first two happened before the forgetting, though the model had not met them.
    more = {'user': 'u3', 'item': 'i1', 'time': [now - 60, now - 60, now + 86_400]}
    rows = pd.concat(
        [events, pd.DataFrame(more).assign(seen_only=[True, False, False])]
    )
    with pytest.warns(UserWarning, match=f'^{len(events) - len(kept) + 2} row'):
        if way == 'append':
            model.append(rows)
        else:
            model.fit(rows, items, warm_start=way != 'fit', max_steps=1)
    assert model.events.to_numpy().tolist() == [
        *kept.to_numpy().tolist(),
        ['u3', 'i1', now + 86_400],
    ]
    assert model.seen_only.empty


def test_forgetting_a_mistyped_year_does_not_close_the_time_until_then():
    model, now = copy_of(), int(time.time())
    typo = pd.DataFrame({'user': ['u1'], 'item': 'i1', 'time': 2 * now})
    model.append(typo, allow_future=True).forget(after=now)
    with pytest.warns(UserWarning, match='^1 row'):
        model.append(pd.concat([typo, typo.assign(time=now + 86_400)]))
    assert model.events['time'][len(trained().events) :].tolist() == [now + 86_400]


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize('start', [None, 0, 17 * 10**11, 17 * 10**17])
def test_other_times_and_none(start, tmp_path):
    events = pd.DataFrame({'user': [*'aabbcc'], 'item': [*'xyxyxy']})
    later = pd.DataFrame({'user': ['c', 'a'], 'item': 'z'})
    if start is not None:
        events['time'] = start + np.arange(6)
        unit = 10 ** (len(str(start)) - 10)
        later['time'] = int(time.time() + 86_400) * unit if start else 6
    model = untrained(max_epochs=1).fit(events, max_steps=1).forget(['c'])
    if start is not None:
        model.forget(before=start + 1)
    model.save(tmp_path / 'model.hsal')
    model = Recommender.load(tmp_path / 'model.hsal').append(pd.concat([events, later]))
    assert ''.join(model.events['user']) == ('aabba' if start is None else 'abbca')


def test_ids_spelt_alike(monkeypatch):
    twins = {'user': [17, 17, '17', '17', 'a', 'a'], 'item': [*'xyxzxy']}
    with pytest.raises(ValueError, match=r"'user' has the id '17', .* another type"):
        untrained().fit(twins)
    with pytest.raises(ValueError, match="'item' has the id '1'"):
        untrained().fit({'user': [0, 0], 'item': [1, 'a']}, {'item': ['1', 'a']})
    with monkeypatch.context() as patch:  # As an earlier release fitted it.
        patch.setattr(
            'torch_geometric_hsal.recommender.spelling._twins', lambda _: set()
        )
        model = untrained(max_epochs=1).fit(twins, max_steps=1)
    model.append({'user': [5], 'item': ['x']})
    for is_seen_only in (False, True):
        with pytest.raises(ValueError, match="has the id '5'"):
            model.append({'user': ['5'], 'item': ['x'], 'seen_only': [is_seen_only]})
    assert model.forget([17]).ids.user.raw.tolist() == ['a', 5]
    with pytest.warns(UserWarning, match='^4 row'):
        model.append(twins)
