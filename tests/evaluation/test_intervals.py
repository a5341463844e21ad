import numpy as np
import pytest
import torch
from scipy.stats import binomtest

from torch_geometric_hsal.evaluation.intervals import (
    lead_interval,
    paired_interval,
    share_interval,
)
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


def test_equal_models_are_told_apart_one_time_in_twenty(monkeypatch):
    monkeypatch.setattr('torch_geometric_hsal.evaluation.intervals.RESAMPLES', 500)
    intervals = [
        paired_interval(random_gains(100, 2 * n), random_gains(100, 2 * n + 1))
        for n in range(150)
    ]
    assert 2 <= sum(not i['low'] <= 0 <= i['high'] for i in intervals) <= 15


@pytest.mark.parametrize(('hits', 'size'), [(0, 1), (0, 40), (3, 40), (40, 40)])
def test_a_share_has_wilsons_interval(hits, size):
    low, high = binomtest(hits, size).proportion_ci(method='wilson')
    expected = {'mean': hits / size, 'low': low, 'high': high}
    assert share_interval(torch.arange(size) < hits) == pytest.approx(expected)


@pytest.mark.parametrize(
    ('size', 'won', 'lost'), [(30, 0.03, 0.01), (100, 0.02, 0.02), (500, 0.2, 0.1)]
)
def test_a_lead_lies_in_its_interval_95_times_in_100(size, won, lost):
    lots = torch.rand(2000, size, generator=torch.Generator().manual_seed(0))
    both = lots > 0.9
    found = map(lead_interval, (lots < won) | both, (lots > 0.9 - lost))
    share = sum(x['low'] <= won - lost <= x['high'] for x in found) / len(lots)
    assert 0.935 < share < (0.965 if size == 500 else 1.001)


@pytest.mark.parametrize(('hits', 'is_clear'), [(0, False), (4, False), (7, True)])
def test_a_few_hits_against_none_prove_nothing(hits, is_clear):
    lead = lead_interval(torch.arange(40) < hits, torch.zeros(40, dtype=torch.bool))
    assert lead['mean'] == hits / 40
    assert (lead['low'] > 0) == is_clear
