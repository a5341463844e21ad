import copy
import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import KINDS, tables, trained, untrained

from torch_geometric_hsal import Targets, build_graph, leave_one_out
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.data.structure import add_reverse_edges
from torch_geometric_hsal.evaluation import protocol
from torch_geometric_hsal.nn import ContinuationHead
from torch_geometric_hsal.recommender import scores
from torch_geometric_hsal.recommender.serving import snapshot

NO_RULES = {'skip_unbegun': False, 'max_per_series': None, 'skip_editions': False}
EVENTS, ITEMS = tables()
END = EVENTS['time'].max()
VOLUME = {
    row.item: (row.series, row.position)
    for row in ITEMS.dropna(subset='series').itertuples()
}


def plain_list(
    scores, taken, k, skip_unbegun=True, max_per_series=2, skip_editions=True
):
    """Sorts a Series of all items' scores, and walks down it."""
    volumes = {VOLUME[item] for item in taken if item in VOLUME}
    listed, count = [], Counter()
    for item in (
        scores[scores > -np.inf].sort_values(ascending=False, kind='stable').index
    ):
        if item in VOLUME:
            series, position = VOLUME[item]
            due = 1 + max((at for s, at in volumes if s == series), default=0)
            is_due_listed = due > 1 and (series, due) in map(VOLUME.get, listed)
            if skip_unbegun and position > due and not is_due_listed:
                continue
            if skip_editions and VOLUME[item] in volumes and item not in taken:
                continue
            if skip_editions and VOLUME[item] in map(VOLUME.get, listed):
                continue
            if count[series] == max_per_series:
                continue
            count[series] += 1
        listed.append(item)
    return listed[:k]


def all_scores(model, method='score'):
    """Users by items, on a graph that is built apart from the model's."""
    data, ids = build_graph(EVENTS, ITEMS)
    user = torch.arange(len(ids.user))
    targets = Targets(user, torch.full_like(user, len(EVENTS) - 1))
    scores = getattr(model, method)(data, targets).numpy()
    return pd.DataFrame(scores, ids.user.raw, ids.item.raw)


def taken_by(user):
    return set(EVENTS['item'][EVENTS['user'] == user])


def lists(frame):
    return frame.groupby('user')['item'].agg(list).to_dict()


@pytest.mark.parametrize('kind', KINDS)
def test_everyone_gets_the_top_of_a_full_sort_of_score(kind):
    scores, frame = (
        all_scores(trained(kind)),
        trained(kind).recommend(min_support=1, **NO_RULES),
    )
    assert list(frame) == [
        'user',
        'rank',
        'item',
        'title',
        'score',
        'reason',
        'reason_kind',
        'reason_item',
    ]
    assert frame['rank'].tolist() == [*range(1, 11)] * len(scores)
    assert lists(frame) == {
        user: plain_list(row, (), 10, **NO_RULES) for user, row in scores.iterrows()
    }
    pairs = list(zip(frame['user'], frame['item']))
    assert frame['score'].tolist() == [scores.loc[pair] for pair in pairs]
    assert set(pairs).isdisjoint(zip(EVENTS['user'], EVENTS['item']))
    titles = ITEMS.set_index('item')['title']
    assert frame['title'].tolist() == titles[frame['item']].tolist()


@pytest.mark.parametrize('k', [10, 1000])
def test_each_mix_of_rules_gives_the_plain_list(k):
    scores, results = all_scores(trained()), []
    for values in itertools.product([True, False], [None, 1, 2], [True, False]):
        rules = dict(zip(NO_RULES, values))
        results.append(lists(trained().recommend(k=k, min_support=1, **rules)))
        assert results[-1] == {
            user: plain_list(row, taken_by(user), k, **rules)
            for user, row in scores.iterrows()
        }
    if k == 1000:  # Each rule has something to do in this shop.
        assert all(one != other for one, other in itertools.combinations(results, 2))


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_served_score_ranks_as_the_default_lists(kind):
    served = all_scores(trained(kind), 'served_score')
    assert lists(trained(kind).recommend(k=1000)) == {
        user: plain_list(row, (), 1000, **NO_RULES) for user, row in served.iterrows()
    }


def test_served_score_of_mixed_targets_is_the_list_at_each_time():
    model, time = trained(), trained().events['time']
    cutoffs = [time.searchsorted(time[row], 'right') - 1 for row in (30, 600, 45)]
    users = model.ids.user.raw[:8]
    user, cutoff = torch.cartesian_prod(torch.arange(8), torch.tensor(cutoffs)).T
    served = model.served_score(model.data, Targets(user, cutoff)).view(8, 3, -1)
    for place, last in enumerate(cutoffs):
        frame = model.recommend(users, 1000, at=time[last])
        expected = torch.full_like(served[:, place], -torch.inf)
        pairs = model.ids.user.find(frame['user']), model.ids.item.find(frame['item'])
        expected[pairs] = torch.tensor(frame['score'].to_numpy())
        torch.testing.assert_close(served[:, place], expected, atol=1e-4, rtol=0)
    assert len(model.served_score(model.data, Targets(user[:0], cutoff[:0]))) == 0


def test_served_score_is_popularity_without_a_history():
    model, first = trained(), EVENTS['user'][:20]
    user = model.ids.user.to_index(
        [next(u for u in EVENTS['user'] if u not in {*first})]
    )
    targets = Targets(user, torch.tensor([19]))
    score = model.served_score(model.data, targets, min_support=1)[0]
    score = pd.Series(score.numpy(), model.ids.item.raw)
    counts = EVENTS['item'][:20].value_counts().sort_index()
    assert plain_list(score, (), 99, **NO_RULES) == plain_list(counts, (), 99)


def test_blocks_and_tiles_bound_the_scores_and_change_no_list(monkeypatch):
    model, shapes, default = trained(), [], trained().recommend()
    whole, make_tile = model.recommend(min_support=1), scores.Scores._tile

    def noted(*args):
        shapes.append((tile := make_tile(*args)).shape)
        return tile

    monkeypatch.setattr(protocol, 'MAX_BLOCK_TARGETS', 7)
    monkeypatch.setattr(scores, 'TILE_SCORES', 7 * 40)
    monkeypatch.setattr(scores.Scores, '_tile', noted)
    assert_frame_equal(model.recommend(min_support=1), whole, atol=1e-4)
    assert max(shapes) == (7, 40) and max(map(np.prod, shapes)) == 7 * 40
    assert_frame_equal(model.recommend(), default, atol=1e-4)


def test_a_request_runs_the_head_once_and_builds_no_graph(monkeypatch):
    model, calls = copy.deepcopy(trained()).append(EVENTS[:0]), []
    monkeypatch.delattr(snapshot, 'to_graph')
    head = ContinuationHead.candidate_logits
    monkeypatch.setattr(
        ContinuationHead, 'candidate_logits', lambda *x: calls.append(1) or head(*x)
    )
    model.recommend(['u1'])
    model.recommend(history=['i1'], at=END - 1000)
    assert len(calls) == 2


def test_the_graph_is_a_view_of_the_one_store():
    model = copy.deepcopy(trained()).append(EVENTS[:0])
    assert model.data is model.data
    store, fresh = (
        store_of(model.data),
        store_of(build_graph(model.events, model.items)[0]),
    )
    assert store.columns['item'] is model._serving.log.columns['item']
    assert all(
        map(
            np.array_equal, store.index + store.catalogue, fresh.index + fresh.catalogue
        )
    )


def test_users_come_in_the_order_asked_and_once():
    everyone = trained().recommend().set_index('user')
    expected = everyone.loc[['u9', 'u10']].reset_index()
    for kind in (list, tuple, iter, np.array, pd.Series, pd.Index):
        frame = trained().recommend(kind(['u9', 'u10', 'u9']))
        assert_frame_equal(frame, expected, atol=1e-4)
    assert list(trained().recommend([])) == list(expected)
    assert trained().recommend([]).empty


def test_among_is_applied_before_the_cap():
    stock, scores = ITEMS['item'][::2].tolist(), all_scores(trained())
    scores.loc[:, ~scores.columns.isin(stock)] = -np.inf
    frame = trained().recommend(among=set(stock), max_per_series=1, min_support=1)
    assert lists(frame) == {
        user: plain_list(row, taken_by(user), 10, max_per_series=1)
        for user, row in scores.iterrows()
    }
    assert trained().recommend(among=[]).empty


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_seen_items_are_offered_on_request(kind):
    frame = trained(kind).recommend(
        k=1000, exclude_seen=False, max_per_series=None, min_support=1
    )
    for user, items in lists(frame).items():
        assert taken_by(user) <= set(items)


@pytest.mark.parametrize('kind', KINDS)
def test_a_history_scores_as_a_user_whom_nobody_else_sees(kind):
    model, history = trained(kind), EVENTS['item'][EVENTS['user'] == 'u3'].tolist()
    before = model.recommend()
    frame = model.recommend(history=history, k=1000, min_support=1, **NO_RULES)
    assert frame['user'].tolist() == [None] * len(frame)
    assert_frame_equal(model.recommend(), before)

    model = copy.deepcopy(model)
    if (gaps := model.network.encoder.gap_embedding) is not None:
        gaps.weight.data.zero_()  # A history has none.
    times = END + 1 + np.arange(len(history))
    guest = pd.DataFrame({'user': 'zz', 'item': history, 'time': times})
    items = ITEMS.assign(release=ITEMS['release'] + times[-1] - END)  # Still to come.
    data, ids = build_graph(pd.concat([EVENTS, guest]), items)
    data['interacts'].private = data['interacts'].ordinal >= len(EVENTS)
    add_reverse_edges(data, model.network.encoder.schema)
    cutoff = data['interacts'].ordinal[-1:]
    target = Targets(ids.user.to_index(['zz']), cutoff)
    score = model.score(data, target)[0]
    assert len(frame) == score.isfinite().sum()
    expected = score[ids.item.to_index(frame['item'])]
    np.testing.assert_allclose(frame['score'], expected, atol=1e-5)

    score = pd.Series(score.numpy(), ids.item.raw)
    served = model.recommend(history=history, min_support=1)['item'].tolist()
    assert served == plain_list(score, history, 10)


@pytest.mark.parametrize('kind', KINDS)
@pytest.mark.parametrize('who', [{}, {'history': ['i1', 'i7']}, {'history': []}])
def test_later_events_change_nothing_at_an_earlier_time(kind, who):
    model = copy.deepcopy(trained(kind))
    before = model.recommend(**who)
    model.append(EVENTS[:200].assign(time=END + 1, item=EVENTS['item'].iloc[-1]))
    assert not model.recommend(**who).equals(before)
    for at in (END, pd.Timestamp(END, unit='s'), str(pd.Timestamp(END, unit='s'))):
        assert_frame_equal(model.recommend(at=at, **who), before, atol=1e-5)


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
@pytest.mark.parametrize('who', [{'users': ['u0']}, {'history': ['i1'] * 1500}])
def test_an_item_is_offered_from_its_release_on(kind, who):
    coming = set(ITEMS['item'][ITEMS['release'].notna()])
    for at, expected in [(None, set()), (END + 999, set()), (END + 1000, coming)]:
        frame = trained(kind).recommend(k=1000, at=at, among=coming, **who, **NO_RULES)
        assert coming & set(frame['item']) == expected


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_no_history_gets_the_popular_items_under_the_rules(kind):
    model, counts = trained(kind), EVENTS['item'].value_counts().sort_index()
    mixed = model.recommend(['who', 'u1', 'else'], 30, on_unknown='ignore')
    assert mixed['user'].unique().tolist() == ['who', 'u1', 'else']
    assert lists(mixed)['u1'] == lists(model.recommend(['u1'], 30))['u1']
    for frame in [
        mixed[mixed['user'] == 'who'],
        mixed[mixed['user'] == 'else'],
        model.recommend(history=[], k=30),
        model.recommend(history=['what'], k=30, on_unknown='ignore'),
    ]:
        assert frame['item'].tolist() == plain_list(counts, (), 30)
        assert frame['score'].tolist() == counts[frame['item']].tolist()
        assert set(frame['reason']) == {'popular'}
    only = model.recommend(
        history=[], among=[counts.idxmin()], min_support=1, **NO_RULES
    )
    assert only['item'].tolist() == [counts.idxmin()]
    assert model.recommend(at=EVENTS['time'].min() - 1).empty


@pytest.mark.parametrize(
    'name, noun, known',
    [('users', 'user', 'u1'), ('history', 'item', 'i1'), ('among', 'item', 'i1')],
)
def test_unknown_ids(name, noun, known):
    asked, message = {name: [known, 'x', 'y']}, f"Unknown {noun} 'x' and 1 more"
    with pytest.raises(KeyError, match=message):
        trained().recommend(**asked)
    with pytest.warns(UserWarning, match=message) as caught:
        warned = trained().recommend(**asked, on_unknown='warn')
    assert [warning.filename for warning in caught] == [__file__]
    assert_frame_equal(trained().recommend(**asked, on_unknown='ignore'), warned)
    if noun == 'item':
        assert_frame_equal(trained().recommend(**{name: [known]}), warned)


@pytest.mark.parametrize(
    'asked, error, message',
    [
        ({'users': 'u1'}, TypeError, "'users' must be a list"),
        ({'history': 'i1'}, TypeError, "'history' must be a list"),
        ({'among': ITEMS}, TypeError, "'among' must be a list"),
        ({'users': [1]}, KeyError, "another type, such as 'u0'"),
        ({'users': ['u1'], 'history': ['i1']}, ValueError, 'not both'),
        ({'k': 0}, ValueError, "'k' must be greater than or equal to 1"),
        ({'k': 2.5}, ValueError, "'k' must be a valid integer, got 2.5"),
        ({'max_per_series': 0}, ValueError, "'max_per_series' must be"),
        ({'max_per_series': False}, ValueError, "'max_per_series' must be"),
        ({'on_unknown': 'skip'}, ValueError, "'on_unknown' must be 'raise', "),
        ({'at': 'soon'}, ValueError, "'at' must be a number or a date"),
        ({'at': [1, 2]}, ValueError, "'at' must be one time"),
        ({'at': np.nan}, ValueError, "'at' must be one time"),
    ],
)
def test_bad_requests(asked, error, message):
    with pytest.raises(error, match=message):
        trained().recommend(**asked)


def test_a_bare_log_has_no_titles_and_no_times():
    model = untrained(max_epochs=1).fit({'user': [7, 7, 7, 8], 'item': [1, 2, 3, 1]})
    frame = model.recommend(k=10**30, min_support=1)
    assert list(frame) == [
        'user',
        'rank',
        'item',
        'score',
        'reason',
        'reason_kind',
        'reason_item',
    ]
    assert {u: sorted(x) for u, x in lists(frame).items()} == {8: [2, 3]}
    frame = model.recommend(history=torch.tensor([3]), min_support=1)
    assert sorted(frame['item']) == [1, 2]
    with pytest.raises(ValueError, match="'at' needs a log with times"):
        model.recommend(at=2)


def test_a_prequel_does_not_hide_the_first_volume():
    model = copy.deepcopy(trained())
    numbers = {'a0': 0.5, 'a1': 1, 'a2': 1.5, 'b0': 0, 'b2': 2, 'c3': 3, 'c4': 4}
    series = [item[0] for item in numbers]
    table = {
        'item': list(numbers),
        'series': series,
        'position': list(numbers.values()),
    }
    frame = model.append(EVENTS[:0], table).recommend(['u0'], among=numbers)
    assert sorted(frame['item']) == ['a0', 'a1', 'b0', 'c3']


def test_serving_needs_fit():
    with pytest.raises(RuntimeError, match='call fit first'):
        untrained().recommend()
    model = copy.deepcopy(trained())
    with pytest.raises(AttributeError):
        model.ids = None
    model.fit_split(leave_one_out(model.data), max_steps=1)
    for use in (model.recommend, lambda: model.append(EVENTS), lambda: model.ids):
        with pytest.raises(RuntimeError, match='call fit first'):
            use()
