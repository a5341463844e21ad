import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_hsal import (
    CandidateSampler,
    Targets,
    build_graph,
    evaluate,
    leave_one_out,
    time_split,
)
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.recommender import Settings

SHOP = pd.DataFrame(
    [
        (0, 0, 'View'), (0, 0, 'buy'), (1, 3, 'view'), (0, 1, 'view'), (0, 2, 'BUY '),
        (0, 1, 'basket'), (0, 3, 'view'), (1, 2, 'view'), (0, 1, 'buy'), (1, 3, 'buy'),
        (0, 4, 'view'),
    ],
    columns=['user', 'item', 'kind'],
)  # fmt: skip


def described(sampler, found, prefix):
    """For each candidate of the first target, its nonzero features of such names."""
    return {
        item: {
            name: round(value, 3)
            for name, value in zip(sampler.feature_names, row)
            if prefix in name and value
        }
        for item, row in zip(found.item[0].tolist(), found.features[0].expm1().tolist())
        if item >= 0
    }


def test_candidates_are_told_the_ratings_of_what_they_are_tied_to():
    events = {'user': [0] * 4, 'item': [0, 2, 4, 1], 'rating': [1, 5, 3, 5]}
    items = {
        'item': range(5),
        'series': ['S', 'S', None, None, None],
        'position': [1, 2, None, None, None],
        'group': [None, None, 'G', 'G', None],
    }
    sampler = CandidateSampler(build_graph(events, items, feedback=True)[0])
    found = sampler.propose(Targets(torch.tensor([0]), torch.tensor([2])))
    assert described(sampler, found, '_rated_') == {
        1: {'last_rated_low': 2, 'anchor_rated_low': 6, 'series_rated_low': 6},
        3: {'last_rated_low': 2, 'anchor_rated_high': 2, 'group_rated_high': 2},
    }


@pytest.mark.parametrize(
    ('ratings', 'likings'),
    [
        ([1, 5, 3], [0, 1, 0.5]),
        ([4, 5, None], [0.75, 1, 0.75]),
        (['0', '10', ''], [0, 1, 0.75]),
        ([True, False, True], [1, 0, 1]),
        ([1, 1, 1], [0.75] * 3),
    ],
)
def test_ratings_of_any_scale(ratings, likings):
    events = {'user': [0] * 3, 'item': range(3), 'rating': ratings}
    assert build_graph(events, feedback=True)[0]['interacts'].liking.tolist() == likings
    assert 'liking' not in build_graph(events)[0]['interacts']


@pytest.mark.parametrize(
    ('name', 'cells'),
    [
        ('rating', ['PG', '4']),
        ('rating', [np.inf, 1]),
        ('rating', [10**400, 1]),
        ('kind', [[1], [2]]),
    ],
)
def test_an_unusable_column_is_ignored(name, cells):
    with pytest.warns(UserWarning, match=f"column '{name}' is ignored"):
        data, _ = build_graph(
            {'user': [0, 0], 'item': [0, 1], name: cells}, feedback=True
        )
    assert set(store_of(data).columns) == {'user', 'item', 'time'}


def test_other_kinds_are_no_targets_and_leave_their_items_on_offer():
    data, _ = build_graph(SHOP, predict='Buy')
    split = leave_one_out(data)
    assert [stage.targets.item.tolist() for stage in split] == [[0, 3], [2], [1]]
    assert split.test.targets.cutoff.tolist() == [6]
    assert time_split(data, 0, 0.5).test.targets.item.tolist() == [1, 3]

    sampler = CandidateSampler(split.test.data, votes=False)
    blocked = sampler.catalogue(split.test.targets).blocked
    assert blocked.tolist() == [[True, False, True, False, False]]
    assert described(sampler, sampler.propose(split.test.targets), 'kind_') == {
        3: {'kind_recency': 64, 'kind_count_1': 2},
        1: {'kind_recency': 32, 'kind_count_1': 2, 'kind_count_2': 2},
    }
    results = evaluate(lambda *_: torch.eye(5)[1:2], split, baselines=False)
    assert results['hsal']['all']['ndcg@5'] == 1


def test_kinds_may_be_numbers():
    events = {
        'user': [0] * 3,
        'item': range(3),
        'kind': np.array([1000001, 1000002, np.nan]),
    }
    data, _ = build_graph(events, predict=Settings(predict=1000002).predict)
    assert data['interacts'].is_predicted.tolist() == [False, True, True]


def test_a_kind_that_the_log_lacks_is_named():
    with pytest.raises(ValueError, match=r"kind 'bye', but .*'basket', 'buy', 'view'"):
        build_graph(SHOP, predict=['bye'])
    with pytest.raises(ValueError, match='no usable column of kinds'):
        build_graph(SHOP[['user', 'item']], predict='buy')
