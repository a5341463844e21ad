import json
import math
from dataclasses import asdict

import pandas as pd
import pytest
import torch

from torch_geometric_hsal import build_graph, evaluate, time_split
from torch_geometric_hsal.evaluation import Rival

USERS = [f'u{n:02}' for n in range(40)]


@pytest.fixture(scope='module')
def graph():
    """Everyone takes a, and after the split b. The items are a to h."""
    events = {'user': USERS * 2, 'item': ['a'] * 40 + ['b'] * 40}
    data, ids = build_graph(events, {'item': list('abcdefgh')})
    return time_split(data, val_ratio=0, test_ratio=0.5), ids


def lists(items, users=USERS):
    return pd.DataFrame(
        [(u, i) for i in items for u in users], columns=['user', 'item']
    )


def prefers(order):
    row = torch.tensor([-order.index(i) if i in order else -99.0 for i in 'abcdefgh'])
    return lambda data, targets: row.float().repeat(len(targets), 1)


@pytest.mark.parametrize(
    ('ours', 'judgement', 'gain'),
    [
        ('bcd', 'is better than', 1 - 1 / math.log2(3)),
        ('dbc', 'cannot be told from', 0),
        ('cdb', 'is worse than', 1 / 2 - 1 / math.log2(3)),
    ],
)
def test_verdict_by_hand(graph, ours, judgement, gain):
    comparison = Rival(lists('cbd'), *graph).compare(prefers(ours))
    assert comparison.k == 3
    assert comparison.differences['hsal'] == {
        'hr@3': {'mean': 0, 'low': 0, 'high': 0},
        'ndcg@3': pytest.approx({'mean': gain, 'low': gain, 'high': gain}),
    }
    assert comparison.verdict.startswith(f'hsal {judgement} the current lists')
    assert f'{gain:+.4f}' in comparison.verdict


def test_results_are_those_of_evaluate(graph):
    rival, score = Rival(lists('cbd'), *graph), prefers('bcd')
    comparison = rival.compare(score, k=5)
    models = {'hsal': score, 'current': rival.score}
    assert comparison.results == evaluate(models, graph[0])
    assert list(comparison.differences) == [
        'hsal',
        'popularity',
        'markov',
        'rules',
        'pctm',
    ]
    assert json.loads(json.dumps(asdict(comparison), allow_nan=False))['k'] == 5


def test_coverage_counts_what_is_shown_to_anyone(graph):
    theirs = pd.concat([lists('abcd', USERS[:20]), lists('efg', USERS[20:])])
    coverage = Rival(theirs, *graph).compare(prefers('ahg'), k=2).coverage
    assert (coverage['current'], coverage['hsal']) == (4 / 8, 2 / 8)


@pytest.mark.parametrize(('exclude_seen', 'rank'), [(True, 2), (False, 3)])
def test_seen_unknown_and_doubled_items_cost_no_place(graph, exclude_seen, rank):
    with pytest.warns(UserWarning, match=r"1 unknown item\(s\), such as 'z'"):
        rival = Rival(lists('azccb'), *graph, exclude_seen=exclude_seen)
    mrr = rival.compare(prefers('b')).results['current']['all']['mrr@5']
    assert mrr == pytest.approx(1 / rank)


def test_users_without_a_list_count_for_no_model(graph):
    with pytest.warns(UserWarning, match='35 of 40 users have no current list'):
        rival = Rival(lists('cb', USERS[:5]), *graph)
    comparison = rival.compare(prefers('b'))
    assert {r['all']['count'] for r in comparison.results.values()} == {5}
    assert comparison.verdict.startswith('5 user(s) are too few')


def test_one_list_for_everyone(graph):
    shared, own = Rival({'item': list('cbd')}, *graph), Rival(lists('cbd'), *graph)
    assert shared.compare(prefers('b')) == own.compare(prefers('b'))


def test_lists_that_never_hit_may_be_too_new(graph):
    with pytest.warns(UserWarning, match='made after the split'):
        Rival(lists('cd'), *graph).compare(prefers('b'))


@pytest.mark.parametrize(
    ('table', 'message'),
    [
        ({'user': ['u00']}, "column 'item'"),
        ({'item': []}, 'at least one row'),
        (lists('b', [7]), "No user .* have 7 where the log has ids such as 'u00'"),
        (lists('z'), "No item .* have 'z' where"),
    ],
)
def test_lists_that_do_not_fit_are_refused(graph, table, message):
    with pytest.raises(ValueError, match=message):
        Rival(table, *graph)
