import numpy as np
import torch
from torch.testing import assert_close

from torch_geometric_hsal import Targets, build_graph
from torch_geometric_hsal.sampler import NegativeSampler

COUNT = np.array([0, 0, 3, 8, 24, 99, 399, 0])
TARGETS = Targets(*torch.tensor([[0], [3], [5]]))  # It has taken the items 2 and 3.


def sampler(size, **options):
    item = np.arange(8).repeat(COUNT)
    data, _ = build_graph({'user': 0 * item, 'item': item}, {'item': range(8)})
    return NegativeSampler(data, size, **options)


def test_log_q_is_how_often_an_item_is_drawn():
    torch.manual_seed(0)
    negatives, drawn, chance = sampler(4), torch.zeros(8), torch.zeros(8)
    for _ in range(4000):
        item, log_q = negatives.sample(TARGETS)[:2]
        assert (item.diff() > 0).all()
        drawn[item] += 1
        chance[item] = log_q.exp()
    assert_close(drawn / 4000, chance, rtol=0, atol=0.025)
    weight = torch.tensor([1, 1, 2, 3, 5, 10, 20, 1])
    assert_close(chance, 1 - (1 - weight / weight.sum()) ** 4)


def test_a_small_catalogue_is_taken_whole():
    assert_close(sampler(8).sample(TARGETS)[:2], (torch.arange(8), torch.zeros(8)))


def test_the_answer_and_what_is_seen_are_blocked():
    for exclude_seen, expected in [(True, [2, 3, 5]), (False, [5])]:
        pool = sampler(8, exclude_seen=exclude_seen).sample(TARGETS)
        assert pool.item[pool.blocked[0]].tolist() == expected
