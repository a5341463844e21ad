"""The caller's rules, each against the full ranking with some items struck out."""

import copy
import json
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import head_inputs, tables, trained

from torch_geometric_hsal import Targets
from torch_geometric_hsal.nn import ContinuationHead

EVENTS, ITEMS = tables()
END = EVENTS['time'].max()
NO_RULES = {'skip_unbegun': False, 'max_per_series': None, 'skip_editions': False}
USERS = ['u3', 'stranger', 'u1', 'other', 'u2']
ASKED = {'users': USERS, 'on_unknown': 'ignore', **NO_RULES}


def lists(frame):
    return frame.groupby('user')['item'].agg(list).to_dict()


@cache
def ranking():
    return lists(trained().recommend(k=1000, **ASKED))


def test_exclude_for_everyone():
    sent = {items[0] for items in ranking().values()}
    assert lists(trained().recommend(exclude=sent, **ASKED)) == {
        user: [x for x in items if x not in sent][:10]
        for user, items in ranking().items()
    }


@pytest.mark.parametrize('kind', [dict, pd.DataFrame])
def test_each_user_has_their_own_rows_of_a_table(kind):
    own = {'u3': slice(0, 9, 2), 'stranger': slice(1, 4), 'u1': slice(20, 40)}
    own = {user: ranking()[user][part] for user, part in own.items()} | {'u9': ['i1']}
    pairs = [(user, item) for user in own for item in own[user]] * 2
    table = kind(dict(zip(['user', 'item'], map(list, zip(*pairs)))))
    assert lists(trained().recommend(exclude=table, **ASKED)) == {
        user: [x for x in items if x not in own.get(user, ())][:10]
        for user, items in ranking().items()
    }
    frame = trained().recommend(among=table, **ASKED)
    assert lists(frame) == {user: own[user][:10] for user in USERS if user in own}
    assert frame.attrs['shortened'] == ['u3', 'stranger', 'other', 'u2']


def test_a_list_is_shortened_only_if_a_rule_did_it():
    ask = trained().recommend
    assert ask(['u1']).attrs['shortened'] == []
    assert ask(k=1000, min_support=1, **ASKED).attrs['shortened'] == []
    assert ask(['u1'], 1000).attrs['shortened'] == ['u1']
    assert ask(history=['i1'], among=['i2']).attrs['shortened'] == [None]


def test_max_per_group():
    group = ITEMS.set_index('item')['group']
    for user, items in lists(trained().recommend(max_per_group=1, **ASKED)).items():
        groups = group[ranking()[user]]
        assert items == groups.index[~groups.duplicated() | groups.isna()][:10].tolist()


def test_where_reads_the_columns_of_the_items():
    ages = ITEMS[['item']].assign(Age=np.arange(len(ITEMS)) % 18)
    model = copy.deepcopy(trained()).append(EVENTS[:0], ages)
    where = json.loads('{"age": {"<=": 12}, "item": {"!=": ["i1", "i2"]}}')
    allowed = set(ages['item'][ages['Age'] <= 12]) - {'i1', 'i2'}
    assert lists(model.recommend(where=where, **ASKED)) == {
        user: [x for x in items if x in allowed][:10]
        for user, items in ranking().items()
    }


def test_recent_events_count_as_if_they_had_been_appended(monkeypatch):
    model, before = trained(), trained().recommend(['u1', 'u2'])
    new = pd.DataFrame(
        {'user': 'u1', 'item': ['i7', 'i40'], 'time': [END + 9, END + 5]}
    )
    overlapping = pd.concat([new, EVENTS[EVENTS['user'].isin(['u1', 'u2'])][-6:]])
    frame = model.recommend(['u1', 'u2'], recent=overlapping).set_index('user')
    assert_frame_equal(frame.loc['u2'], before.set_index('user').loc['u2'], atol=1e-4)
    assert_frame_equal(model.recommend(['u1', 'u2'], recent=new, at=END), before)

    # Appended events also count in the trends, so only the queries are equal.
    queries, head = [], ContinuationHead.candidate_logits
    monkeypatch.setattr(
        ContinuationHead,
        'candidate_logits',
        lambda *x: queries.append(x[1]) or head(*x),
    )
    for one, recent in [(model, overlapping), (copy.deepcopy(model).append(new), None)]:
        listed = one.recommend(['u1'], 1000, recent=recent)['item']
        assert not {'i7', 'i40'} & set(listed)
    torch.testing.assert_close(*queries)


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_recent_ids_follow_the_history(kind):
    ask = partial(trained(kind).recommend, min_support=1)
    before = ask(['u1'], 1000, **NO_RULES).set_index('item')['score']
    after = ask(['u1'], 1000, recent=before.index[:1], **NO_RULES).set_index('item')
    assert set(after.index) == set(before.index[1:])
    assert not np.allclose(after['score'], before[after.index])
    assert_frame_equal(ask(history=['i1'], recent=['i7']), ask(history=['i1', 'i7']))
    stranger = ask(['stranger'], recent=['i1', 'i7'], on_unknown='ignore')
    assert stranger['item'].tolist() == ask(history=['i1', 'i7'])['item'].tolist()


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_served_score_agrees_under_novelty(kind):
    model = trained(kind)
    novel = model.recommend(novelty=1)
    assert not novel['item'].equals(model.recommend()['item'])
    user = torch.arange(len(model.ids.user))
    targets = Targets(user, torch.full_like(user, len(EVENTS) - 1))
    best = model.served_score(model.data, targets, novelty=1).topk(10).values
    np.testing.assert_allclose(novel['score'], best.flatten(), atol=1e-4)


@torch.no_grad()
def test_novelty_takes_the_average_users_logits_off_the_base_logits_alone():
    model = trained()
    head, (query, table, candidates, pool) = model.network.head, head_inputs(model)
    own = head.candidate_logits(query, table, candidates)
    base = head.base_logits(query, table, pool)
    average = base.mean(dim=0).exp()  # All 60 users are among the last active.
    last = average.sort(descending=True).values[len(average) // 10]
    total = base.exp() / (1 + average / last) ** 0.7
    total.scatter_add_(1, candidates.item.clamp(min=0), own.exp())
    frame = model.recommend(k=1000, novelty=0.7, min_support=1, **NO_RULES)
    pairs = model.ids.user.find(frame['user']), model.ids.item.find(frame['item'])
    assert len(frame) == (~pool.blocked).sum()
    np.testing.assert_allclose(frame['score'], total[pairs].log(), atol=1e-4)


@pytest.mark.parametrize(
    ('asked', 'error', 'message'),
    [
        ({'exclude': 'i1'}, TypeError, "'exclude' must be a list"),
        ({'exclude': ['x']}, KeyError, "Unknown item 'x'"),
        ({'exclude': {'user': [1], 'item': ['i1']}}, KeyError, 'another type'),
        ({'exclude': {'user': ['u1'], 'item': []}}, ValueError, 'differ in length'),
        ({'history': ['i1'], 'among': EVENTS}, TypeError, 'table of users and items'),
        ({'recent': {'user': ['u1'], 'item': ['x']}}, KeyError, "Unknown item 'x'"),
        ({'max_per_group': 0}, ValueError, "'max_per_group' must be"),
        ({'novelty': 1.5}, ValueError, "'novelty' must be less than or equal to 1"),
        ({'novelty': np.nan}, ValueError, "'novelty' must be"),
        ({'min_support': 0}, ValueError, "'min_support' must be"),
    ],
)
def test_bad_rules(asked, error, message):
    with pytest.raises(error, match=message):
        trained().recommend(**asked)


@pytest.mark.parametrize('name', ['exclude', 'recent'])
@pytest.mark.parametrize('given', [['x'], {'user': ['u1'], 'item': ['x']}])
def test_a_warning_names_the_callers_line(name, given):
    with pytest.warns(UserWarning, match="Unknown item 'x'") as caught:
        frame = trained().recommend(['u1'], on_unknown='warn', **{name: given})
    assert [warning.filename for warning in caught] == [__file__]
    assert_frame_equal(frame, trained().recommend(['u1']))
