import pytest
import torch

from torch_geometric_hsal.ops import dropout


@pytest.mark.parametrize('p', [0.001, 0.1, 0.3, 0.9])
def test_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    x = torch.ones(100_001, 8, requires_grad=True)
    out = dropout(x, p)
    # A column is one byte of each random word.
    assert (out == 0).double().mean(0).tolist() == pytest.approx([p] * 8, abs=0.006)
    assert out.mean().item() == pytest.approx(1, abs=0.01)
    assert len(out.unique()) == 2
    assert torch.autograd.grad(out.sum(), x)[0].equal(out)


def test_follows_the_seed():
    def draw(seed):
        torch.manual_seed(seed)
        return dropout(torch.ones(33, 3), 0.5)

    assert draw(0).equal(draw(0))
    assert not draw(0).equal(draw(1))


def test_limits():
    x = torch.ones(3, 3, dtype=torch.bfloat16)
    assert dropout(x, 0.5, training=False) is dropout(x, 0.0) is x
    assert not dropout(x, 1.0).any()
    assert dropout(x, 0.5).dtype == x.dtype
    assert dropout(x[:0], 0.5).shape == (0, 3)
    with pytest.raises(ValueError, match='between 0 and 1'):
        dropout(x, 1.5)
