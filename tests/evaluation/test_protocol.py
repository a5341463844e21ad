import json
import math
from collections import Counter

import pytest
import torch
from strategies import large_graph
from torch_geometric.metrics import (
    LinkPredCoverage,
    LinkPredHitRatio,
    LinkPredMRR,
    LinkPredNDCG,
)

from torch_geometric_hsal import build_graph, evaluate, leave_one_out, time_split
from torch_geometric_hsal.evaluation import rank_targets
from torch_geometric_hsal.evaluation.protocol import rank_and_list

INF, NAN = math.inf, math.nan


def one_user(items=(0, 1, 2), **columns):
    """A split of six items, whose only test target is the last of `items`."""
    events = {'user': [0] * len(items), 'item': items, 'time': range(len(items))}
    return leave_one_out(build_graph(events, {'item': range(6), **columns})[0])


def constant(row):
    return lambda data, targets: torch.as_tensor(row).repeat(len(targets), 1)


@pytest.fixture(scope='module')
def split():
    return leave_one_out(large_graph(600, 50, 6000))


@pytest.fixture(scope='module')
def guess():
    table = torch.rand(600, 50, generator=torch.Generator().manual_seed(0)).double()
    return lambda data, targets: table[targets.user]


@pytest.mark.parametrize(
    ('scores', 'rank', 'rank_with_seen'),
    [
        ([0, 0, 5, 4, 3, 2], 1, 1),
        ([9, 9, 5, 6, 3, 2], 2, 4),
        ([0, 5, 5, 5, 5, 2], 3, 4),
        ([0, 0, 0, 0, 0, 0], 4, 6),
        ([0, 0, 5, NAN, -INF, INF], 3, 3),
        ([0, 0, NAN, 0, 0, 0], INF, INF),
        ([0, 0, -INF, -INF, -INF, -INF], INF, INF),
    ],
)
def test_ranks_by_hand(scores, rank, rank_with_seen):
    stage = one_user().test
    assert rank_targets(constant(scores), stage).tolist() == [rank]
    assert rank_targets(constant(scores), stage, False).tolist() == [rank_with_seen]


@pytest.mark.parametrize(
    ('release', 'rank'), [([0, 0, 2, 2, 3, None], 3), ([0, 0, 3, 0, 0, 0], INF)]
)
def test_release_is_judged_at_the_time_of_the_target(release, rank):
    stage = one_user(release=release).test
    assert rank_targets(constant(range(6)), stage).tolist() == [rank]


def test_metrics_by_hand():
    results = evaluate(constant([0, 0, 1, 2, 3, 0]), one_user(), ks=[2, 3])
    assert list(results) == ['hsal', 'popularity', 'markov', 'rules', 'pctm']
    assert list(results['hsal']) == [
        'all',
        'continuation',
        'rare_continuation',
        'other',
        'new',
    ]
    at_two = {'hr@2': 0, 'ndcg@2': 0, 'mrr@2': 0}
    at_three = {'hr@3': 1, 'ndcg@3': 1 / 2, 'mrr@3': 1 / 3}
    at_two |= {'coverage@2': 2 / 6, 'commonest@2': 1}
    at_three |= {'coverage@3': 3 / 6, 'commonest@3': 1}
    assert results['hsal']['all'] == {'count': 1, 'mrr': 1 / 3, **at_two, **at_three}
    empty = {'count': 0, 'mrr': None} | dict.fromkeys(at_two | at_three)
    assert json.loads(json.dumps(results))['hsal']['continuation'] == empty


@pytest.mark.parametrize('dtype', [torch.float64, torch.bfloat16])
@pytest.mark.parametrize(
    ('scores', 'listed'),
    [
        ([9, 9, 1, 2, 3, 4], [5, 4, 3]),
        ([0, 0, 0, 0, 0, 0], [2, 3, 4]),
        ([0, 0, NAN, -INF, 1, INF], [5, 4, -1]),
        ([0, 0, -INF, -INF, -INF, -INF], [-1, -1, -1]),
    ],
)
def test_lists_by_hand(scores, listed, dtype):
    score = constant(torch.tensor(scores, dtype=dtype))
    assert rank_and_list(score, one_user().test, 3).lists.tolist() == [listed]


def test_evaluate_hands_out_each_models_ranks_and_lists():
    rankings = {}
    results = evaluate(constant(range(6)), one_user(), ks=[2], rankings=rankings)
    assert list(rankings) == list(results)
    assert [x.tolist() for x in rankings['hsal']] == [[4], [[5, 4]]]


def test_a_repeat_is_a_target_only_where_seen_items_count():
    split, score = one_user([0, 1, 0]), constant([1, 0, 0, 0, 0, 0])
    with pytest.raises(ValueError, match='no test targets but repeats'):
        evaluate(score, split)
    assert evaluate(score, split, exclude_seen=False)['hsal']['repeat']['mrr@5'] == 1


@pytest.mark.parametrize(('stage', 'known'), [('val', [0]), ('test', [0, 1])])
def test_a_model_is_not_shown_the_answer(stage, known):
    shown = []

    def spy(data, targets):
        shown.append((data['interacts'].edge_index[1].tolist(), targets.item))
        return torch.zeros(1, 6).numpy()

    assert list(evaluate({'spy': spy}, one_user(), stage=stage, baselines=False)) == [
        'spy'
    ]
    assert shown == [(known, None)]


@pytest.mark.parametrize('exclude_seen', [False, True])
@pytest.mark.parametrize('make_split', [leave_one_out, time_split])
def test_equals_pyg_metrics(guess, make_split, exclude_seen):
    split = make_split(large_graph(600, 50, 6000))
    data, targets = split.test
    scores, rows = guess(data, targets), torch.arange(len(targets))
    if exclude_seen:
        seen = torch.zeros(600, 50, dtype=torch.bool)
        seen[tuple(data['interacts'].edge_index)] = True
        scores[seen[targets.user]] = -INF
        rows = rows[scores[rows, targets.item] > -INF]
    answers = torch.stack([torch.arange(len(rows)), targets.item[rows]])

    rank = (scores[rows] >= scores[rows, targets.item[rows], None]).sum(dim=1)
    expected = {'count': len(rows), 'mrr': float((1 / rank).mean())}
    kinds = {'hr': LinkPredHitRatio, 'ndcg': LinkPredNDCG, 'mrr': LinkPredMRR}
    for k in (5, 10, 20):
        for name, kind in kinds.items():
            metric = kind(k)
            metric.update(scores[rows].topk(k).indices, answers)
            expected[f'{name}@{k}'] = float(metric.compute())
        lists, coverage = scores[rows].topk(k), LinkPredCoverage(k, 50)
        coverage.update(lists.indices, answers)
        expected[f'coverage@{k}'] = float(coverage.compute())
        count = Counter(lists.indices[lists.values > -INF].tolist())
        expected[f'commonest@{k}'] = max(count.values()) / len(rows)
    results = evaluate(guess, split, exclude_seen=exclude_seen, baselines=False)
    assert results['hsal']['all'] == pytest.approx(expected, abs=1e-6)


def test_sampled_negatives_are_distinct_unseen_rivals(split, guess):
    stage, tied = split.test, constant([0] * 50)
    full = rank_targets(guess, stage)
    assert rank_targets(guess, stage, num_negatives=100).equal(full)
    assert (rank_targets(guess, stage, num_negatives=10) <= full).all()
    assert rank_targets(tied, stage, num_negatives=10).unique().tolist() == [11, INF]


def test_sampled_negatives_are_uniform(split):
    def one_rival(data, targets):  # Item 7 wins, and the answer comes second.
        scores = torch.zeros(600, 50)
        scores[split.test.targets.user, split.test.targets.item] = 1
        scores[:, 7] = 2
        return scores[targets.user]

    rank = rank_targets(one_rival, split.test, exclude_seen=False, num_negatives=20)
    assert (rank == 2).double().mean().item() == pytest.approx(20 / 50, abs=0.06)


def test_sampled_negatives_follow_the_seed_for_every_model(split, guess):
    def run(seed):
        models = {'one': guess, 'other': guess}
        return evaluate(models, split, num_negatives=10, baselines=False, seed=seed)

    assert run(0)['one'] == run(0)['other'] != run(1)['one']
    assert run(1) == run(1)


@pytest.mark.parametrize(
    'options',
    [
        {'stage': 'train'},
        {'ks': [0]},
        {'ks': []},
        {'num_negatives': 0},
        {'ties': 'optimistic'},
        {'negatives': [[1], [2]]},
        {'negatives': [[6]]},
        {'negatives': [[0.5]]},
        {'negatives': [[1]], 'num_negatives': 1},
        {'negatives': [[1]], 'exclude_seen': True},
    ],
)
def test_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        evaluate(constant(range(6)), one_user(), baselines=False, **options)


def test_scores_of_the_wrong_shape():
    with pytest.raises(ValueError, match=r'shape \[1, 6\], got \[1, 5\]'):
        evaluate(constant([0] * 5), one_user())


def test_many_excluded_repeats_are_counted(recwarn):
    data, _ = build_graph({'user': [0] * 7, 'item': [0, 0, 0, 1, 1, 2, 3]})
    split = leave_one_out(data)

    def flat(data, targets):
        return torch.zeros(len(targets), 4)

    evaluate(flat, split, exclude_seen=False, baselines=False)
    assert not recwarn
    with pytest.warns(UserWarning, match='3 of the 6 events'):
        evaluate(flat, split, baselines=False)
