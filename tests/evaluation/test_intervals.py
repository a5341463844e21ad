import numpy as np
import pytest
import torch

from torch_geometric_hsal.evaluation.intervals import paired_interval
from torch_geometric_hsal.evaluation.metrics import gains


def random_gains(size, seed):
    rank = torch.randint(1, 30, (size,), generator=torch.Generator().manual_seed(seed))
    return gains(rank, 10)['ndcg']


def test_equals_resampling_the_users():
    ours, theirs = random_gains(200, 0), random_gains(200, 1)
    users = np.random.default_rng(0).integers(200, size=(10_000, 200))
    means = ours.numpy()[users].mean(1) - theirs.numpy()[users].mean(1)
    low, high = np.quantile(means, [0.025, 0.975])
    expected = {'mean': float(ours.mean() - theirs.mean()), 'low': low, 'high': high}
    assert paired_interval(ours, theirs) == pytest.approx(expected, abs=0.003)


def test_pairing_removes_what_the_models_share():
    gain = random_gains(200, 0)
    assert paired_interval(gain, gain) == {'mean': 0, 'low': 0, 'high': 0}


def test_equal_models_are_told_apart_one_time_in_twenty():
    intervals = [
        paired_interval(random_gains(100, 2 * n), random_gains(100, 2 * n + 1))
        for n in range(150)
    ]
    assert 2 <= sum(not i['low'] <= 0 <= i['high'] for i in intervals) <= 15
