import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_hsal import Recommender, Targets
from torch_geometric_hsal.recommender.serving.works import (
    find_namesakes,
    unless_taken_together,
)


@pytest.mark.parametrize(
    ('columns', 'first'),
    [
        ({}, [0, 0, 0]),
        ({'Year': [1958, 1986, 1986]}, [0, 1, 1]),
        ({'Year': [1958, 1986, 1986], 'group': ['Ann Lee', None, None]}, [0, 0, 0]),
        ({'namesake': ['Ash', 'Elm', 'Oak']}, [0, 1, 2]),
    ],
)
def test_what_tells_namesakes_apart(columns, first):
    items = pd.DataFrame({'title': ['Fly', 'The Fly', 'Fly /'], **columns})
    assert find_namesakes(items).tolist() == first


@pytest.mark.parametrize(
    ('histories', 'limit', 'first'),
    [
        ([[0, 1]] * 3 + [[0]] * 6, None, [0, 1, 2, 2]),
        ([[0, 1]] * 3 + [[0]] * 7, None, [0, 0, 2, 2]),
        ([[0, 1]] * 3, 5, [0, 0, 2, 2]),
        ([[0, 0, 2]] * 3, None, [0, 0, 2, 2]),
        ([[0, 1]], 0, [0, 0, 2, 2]),
    ],
)
def test_a_third_of_the_users_and_three_must_take_several(histories, limit, first):
    user = np.arange(len(histories)).repeat([*map(len, histories)])
    events = {'user': user, 'item': np.concatenate(histories)}
    assert (
        unless_taken_together(np.array([0, 0, 2, 2]), events, limit).tolist() == first
    )


def test_lists_follow_what_the_log_shows():
    def listed(*history):
        table = model.recommend(history=[*history], among=[*'abc'], min_support=1)
        return len(table)

    items = {'item': [*'abcd'], 'title': ['Marsh Ninja /'] * 3 + ['Heron']}
    events = {'user': [1, 1, 2, 2, 3, 3], 'item': [*'dadbdc']}
    model = Recommender(max_epochs=1, progress=False).fit(events, items)
    assert (listed('d'), listed('a')) == (1, 0)
    model.append({'user': [1, 2, 3], 'item': [*'bca']})
    assert (listed('d'), listed('a')) == (3, 2)

    for cutoff, count in [(6, 0), (9, 1)]:  # An evaluation reads no later events.
        targets = Targets(user=torch.tensor([0]), cutoff=torch.tensor([cutoff]))
        score = model.served_score(
            model.data, targets, items=model.items, min_support=1
        )
        assert score.isfinite().sum() == count
