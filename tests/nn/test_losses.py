import math

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from torch_geometric_hsal.nn import bpr_loss, sampled_softmax_loss


def test_sampling_every_item_gives_the_cross_entropy():
    logits, y = torch.randn(3, 5), torch.tensor([0, 4, 4])
    negatives = logits.scatter(1, y.view(-1, 1), -torch.inf)
    loss = sampled_softmax_loss(logits[range(3), y], negatives, torch.zeros(5))
    assert_close(loss, cross_entropy(logits, y))


def test_a_rarely_drawn_item_stands_for_many():
    loss = sampled_softmax_loss(torch.zeros(1), torch.zeros(1, 1), torch.tensor([-2.0]))
    assert loss.item() == pytest.approx(math.log(1 + math.exp(2)))


def test_bpr_by_hand():
    negatives = torch.tensor([[0.0, 3.0], [-torch.inf, 2.0]])
    expected = sum(math.log(1 + math.exp(-lead)) for lead in (1, -2, 0)) / 3
    loss = bpr_loss(torch.tensor([1.0, 2.0]), negatives)
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    'loss', [bpr_loss, lambda *logits: sampled_softmax_loss(*logits, torch.zeros(3))]
)
def test_no_negatives_left(loss):
    positive = torch.ones(2, requires_grad=True)
    value = loss(positive, torch.full((2, 3), -torch.inf))
    assert value == 0
    assert torch.autograd.grad(value, positive)[0].tolist() == [0, 0]
