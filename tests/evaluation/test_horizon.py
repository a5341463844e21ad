import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_hsal import build_graph, leave_one_out, time_split
from torch_geometric_hsal.evaluation import Horizon, Rival
from torch_geometric_hsal.evaluation.intervals import hit_rates

AT, DAY = 1_700_000_000, 86_400
ITEMS = 'abcdefgh'
USERS = [f'u{n:02}' for n in range(40)]


def graph(rows, predict=None, **items):
    """From rows of a user, an item, the days since the split and perhaps a kind."""
    events = pd.DataFrame(rows, columns=['user', 'item', 'day', 'kind'][: len(rows[0])])
    events['time'] = AT + events['day'] * DAY
    data, ids = build_graph(events, {'item': list(ITEMS), **items}, predict=predict)
    return data, time_split(data, val_ratio=0, at=AT), ids


def prefers(order):
    row = [-order.index(i) if i in order else -torch.inf for i in ITEMS]
    return lambda data, targets: torch.tensor(row).repeat(len(targets), 1)


def found(rows, order, days=7, k=1, exclude_seen=True, **options):
    data, split, _ = graph(rows, **options)
    horizon = Horizon(data, split, days, at=AT, exclude_seen=exclude_seen)
    return horizon.evaluate(prefers(order), k, baselines=False)


@pytest.fixture(scope='module')
def crowd():
    """Everyone takes a, and after the split b and then c."""
    steps = [('a', -1), ('b', 1), ('c', 6)]
    return graph([(user, *step) for step in steps for user in USERS])


@pytest.mark.parametrize(('day', 'hit'), [(0, 1), (6.99, 1), (7, 0)])
def test_the_days_run_from_the_split(day, hit):
    rows = [('ann', 'a', -1), ('ann', 'b', 2), ('ann', 'c', day), ('bob', 'a', 9)]
    assert found(rows, 'c').hit_rate['hsal']['mean'] == hit


def test_without_a_date_they_run_from_the_first_later_event():
    data, split, _ = graph([('ann', 'a', -1), ('ann', 'b', 2), ('ann', 'c', 8)])
    assert len(Horizon(data, split, 7).taken) == 2


def test_an_item_released_after_the_split_is_on_no_list():
    rows = [('ann', 'a', -1), ('ann', 'b', 6)]
    release = [0, AT + DAY, *[0] * 6]
    assert found(rows, 'b').hit_rate['hsal']['mean'] == 1
    assert found(rows, 'b', release=release).hit_rate['hsal']['mean'] == 0


def test_the_padding_of_a_short_list_is_no_hit():
    rows = [(user, 'a', -1) for user in 'xy'] + [('x', 'h', 6), ('y', 'c', 6)]
    results = found(rows, 'b', k=3)
    assert results.recall == results.map == {'hsal': 0}


def test_only_predicted_kinds_count():
    rows = [('ann', 'a', -1, 'buy'), ('ann', 'b', 1, 'view'), ('ann', 'c', 6, 'buy')]
    results = found(rows, 'b', predict='buy')
    assert (results.taken, results.hit_rate['hsal']['mean']) == (1, 0)


@pytest.mark.parametrize(('exclude_seen', 'new_users'), [(False, False), (True, True)])
def test_equals_a_count_by_sets(exclude_seen, new_users):
    random = np.random.default_rng(0)
    columns = [random.integers(80, size=400), random.choice(list(ITEMS), 400)]
    rows = list(zip(*columns, random.integers(-20, 20, 400)))
    data, split, ids = graph(rows)
    table = torch.tensor(random.random((len(ids.user), len(ITEMS))))
    hits, sizes, precisions = [], [], []
    for user, scores in zip(ids.user.raw, table):
        past = {i for u, i, day in rows if u == user and day < 0}
        barred = past if exclude_seen else set()
        later = {i for u, i, day in rows if u == user and 0 <= day < 10} - barred
        ranked = [ITEMS[n] for n in scores.argsort(descending=True)]
        if later and (past or new_users):
            is_hit = np.array([i in later for i in ranked if i not in barred][:3])
            hits.append(is_hit.sum())
            sizes.append(len(later))
            at_hits = is_hit.cumsum()[is_hit] / (np.flatnonzero(is_hit) + 1)
            precisions.append(at_hits.sum() / min(len(later), 3))

    def score(graph, targets):
        assert targets.item is None
        assert graph['interacts'].time.max() < AT
        return table[targets.user]

    options = {'exclude_seen': exclude_seen, 'new_users': new_users}
    results = Horizon(data, split, 10, at=AT, **options).evaluate(score, k=3)
    assert (results.users, results.taken) == (len(hits), sum(sizes))
    assert results.hit_rate['hsal']['mean'] == np.mean(np.array(hits) > 0)
    assert results.precision['hsal'] == pytest.approx(np.mean(hits) / 3)
    assert results.recall['hsal'] == pytest.approx(np.mean(np.divide(hits, sizes)))
    assert results.map['hsal'] == pytest.approx(np.mean(precisions))
    baselines = ['popularity', 'markov', 'rules', 'pctm']
    assert list(results.lead) == baselines + ['recency'] * (not exclude_seen)
    assert json.loads(json.dumps(asdict(results), allow_nan=False))['days'] == 10


@pytest.mark.parametrize(
    ('ours', 'theirs', 'judgement'),
    [('c', 'd', 'is better than'), ('c', 'b', 'cannot be told from'),
     ('d', 'c', 'is worse than')],
)  # fmt: skip
def test_verdict_against_the_lists_in_use(crowd, ours, theirs, judgement):
    data, split, ids = crowd
    rival = Rival({'item': [theirs]}, split, ids)
    results = Horizon(data, split, 7, at=AT, rival=rival).evaluate(prefers(ours))
    assert results.k == 1
    assert f'hsal {judgement} the current lists' in results.verdict


def test_only_users_with_a_list_are_tested(crowd):
    data, split, ids = crowd
    with pytest.warns(UserWarning, match='no current list'):
        rival = Rival({'user': USERS[:5], 'item': ['d'] * 5}, split, ids)
    results = Horizon(data, split, 7, at=AT, rival=rival).evaluate(prefers('c'))
    assert (results.users, results.taken) == (5, 10)
    assert results.verdict.startswith('5 user(s) are too few')


@pytest.mark.parametrize(
    ('others', 'judgement'),
    [
        ({'weak': 0, 'strong': 20}, ('better', 'strong')),
        ({'weak': 0, 'close': 48}, ('undecided', 'close')),
        ({'close': 52, 'ahead': 70, 'far': 90}, ('worse', 'far')),
    ],
)
def test_better_means_better_than_every_opponent(others, judgement):
    hits = {name: torch.arange(100) < n for name, n in ({'ours': 50} | others).items()}
    assert hit_rates(hits).judge(others) == judgement


@pytest.mark.parametrize('days', [8, 2**31 - 1])
def test_a_horizon_past_the_end_of_the_log(crowd, days):
    with pytest.warns(UserWarning, match=r'past the end .* those of 7 day'):
        horizon = Horizon(*crowd[:2], days, at=AT)
    results = horizon.evaluate(prefers('c'))
    assert (results.days, results.logged_days, results.taken) == (days, 7, 80)


def test_refusals(crowd):
    data, split, ids = crowd
    stream = time_split(data, at=AT, targets='all')
    with pytest.raises(ValueError, match="targets='first'"):
        Horizon(data, stream, 7)
    with pytest.raises(ValueError, match="targets='first'"):
        Rival({'item': ['a']}, stream, ids)
    for days in (0, 1.5, '7'):
        with pytest.raises(ValueError, match='whole number'):
            Horizon(data, split, days)
    with pytest.raises(ValueError, match='by time_split'):
        Horizon(data, leave_one_out(data), 7)
    with pytest.raises(ValueError, match='the whole graph'):
        Horizon(split.test.data, split, 7)
    with pytest.raises(ValueError, match='the moment of the split'):
        Horizon(data, split, 7, at=AT + 2 * DAY)
    with pytest.raises(ValueError, match='takes anything new within 1 day'):
        Horizon(data, split, 1, at=AT)


@pytest.mark.parametrize('times', [{}, {'time': 1000 * AT + np.arange(10)}])
def test_a_log_without_dates_is_refused(times):
    data, _ = build_graph({'user': [0] * 10, 'item': range(10), **times})
    with pytest.raises(ValueError, match='no dates or Unix seconds'):
        Horizon(data, time_split(data), 7)
