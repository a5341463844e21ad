import pytest
import torch
from checks import WIDTH, assert_same, leaf

from torch_geometric_hsal.ops.gated_sum import gated_sum


@pytest.mark.parametrize('num_codes', [1, 2, 3])
@pytest.mark.parametrize('num_edges', [0, 50])
def test_equals_a_loop(num_codes, num_edges):
    torch.manual_seed(0)
    x, table, weight = leaf(7, WIDTH), leaf(4, WIDTH), torch.rand(num_edges).double()
    code, index = (
        torch.randint(4, (num_codes, num_edges)),
        torch.randint(7, (2, num_edges)),
    )
    rows = [0 * x[0] for _ in range(9)]
    for e, (j, i) in enumerate(index.t()):
        rows[i] = rows[i] + weight[e] * x[j] * table[code[:, e]].prod(dim=0)
    out = gated_sum(x, table, code, weight, index, 9)
    assert_same(out, torch.stack(rows), [x, table])


@pytest.mark.parametrize('row', range(3))
@pytest.mark.parametrize('wrong', [-1, 3])
def test_refuses_a_wrong_index(row, wrong):
    index = torch.zeros(3, 2, dtype=torch.long)
    index[row, 1] = wrong
    with pytest.raises(IndexError):
        gated_sum(
            leaf(3, WIDTH), leaf(3, WIDTH), index[2:], torch.ones(2), index[:2], 3
        )
