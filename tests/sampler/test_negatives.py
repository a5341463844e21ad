import numpy as np
import torch
from torch.testing import assert_close

from torch_geometric_hsal.sampler.negatives import NegativeDraw

COUNT = np.array([0, 0, 3, 8, 24, 99, 399, 0])


def test_log_q_is_how_often_an_item_is_drawn():
    torch.manual_seed(0)
    draw, drawn, chance = NegativeDraw(COUNT), torch.zeros(8), torch.zeros(8)
    for _ in range(4000):
        item, log_q = draw(4)
        assert (item.diff() > 0).all()
        drawn[item] += 1
        chance[item] = log_q.exp()
    assert_close(drawn / 4000, chance, rtol=0, atol=0.025)
    weight = torch.tensor([1, 1, 2, 3, 5, 10, 20, 1])
    assert_close(chance, 1 - (1 - weight / weight.sum()) ** 4)


def test_a_small_catalogue_is_taken_whole():
    assert_close(NegativeDraw(COUNT)(8), (torch.arange(8), torch.zeros(8)))
