import pytest
import torch
from checks import WIDTH, Calls, assert_same, leaf, threads

from torch_geometric_hsal.ops import can_fuse, gather_dot, scatter_product
from torch_geometric_hsal.ops.parts import GRAIN
from torch_geometric_hsal.ops.products import plain_gather_dot


@pytest.fixture(autouse=True)
def three_threads():
    torch.manual_seed(0)
    with threads(3):
        yield


@pytest.mark.parametrize('shape', [(0, 3), (3, 0), (4, 5), (1, 3 * GRAIN), (GRAIN, 4)])
def test_gather_dot(shape):
    query, table = leaf(shape[0], WIDTH), leaf(9, WIDTH)
    index = torch.randint(-1, 9, shape)
    for operator in (gather_dot, plain_gather_dot):
        expected = (query.unsqueeze(1) * table[index]).sum(dim=2) * (index >= 0)
        assert_same(operator(query, table, index), expected, [query, table])


def test_no_row_gets_all_of_the_paddings_gradient():
    out = plain_gather_dot(leaf(5, WIDTH), leaf(10, WIDTH), torch.full((5, 4), -1))
    with Calls() as calls:
        out.sum().backward()
    _, _, rows, gradient = calls.arguments['aten.index_add.default']
    assert rows.bincount().tolist() == [2] * 10
    assert not gradient.any()


@pytest.mark.parametrize('num_edges', [0, 30, 3 * GRAIN])
def test_scatter_product(num_edges):
    x, table = leaf(700, WIDTH), leaf(4, WIDTH).detach()
    src, dst, code = (torch.randint(size, (num_edges,)) for size in (700, 900, 4))
    plain = x.new_zeros(900, WIDTH).index_add(0, dst, x[src] * table[code])
    out = scatter_product(x, table, code, torch.stack([src, dst]), 900)
    assert_same(out, plain, [x])


def test_gradcheck():
    x, table, index = leaf(2, WIDTH), leaf(3, WIDTH), torch.tensor([[0, 1, 1]] * 2)
    assert torch.autograd.gradcheck(gather_dot, (x, table, index))
    args = (x, table.detach(), index[0], index, 2)
    assert torch.autograd.gradcheck(scatter_product, args)


@pytest.mark.parametrize('size', [2, 2 * GRAIN])
def test_gather_dot_refuses_a_wrong_index(size):
    index = torch.zeros(size, 2, dtype=torch.long)
    index[-1, 1] = 3
    with pytest.raises(IndexError, match='no row'):
        gather_dot(leaf(size, WIDTH), leaf(3, WIDTH), index)


@pytest.mark.parametrize('row', range(3))
@pytest.mark.parametrize('wrong', [-1, 3])
def test_scatter_product_refuses_a_wrong_index(row, wrong):
    index = torch.zeros(3, 4, dtype=torch.long)
    index[row, 2] = wrong
    with pytest.raises(IndexError, match='has no'):
        scatter_product(leaf(3, WIDTH), leaf(3, WIDTH), index[2], index[:2], 3)


@pytest.mark.parametrize(
    ('table', 'size'),
    [(leaf(2, 3), 2), (leaf(2, WIDTH).float(), 2), (leaf(2, WIDTH), 3)],
)
def test_inputs_that_do_not_fit(table, size):
    x, index = leaf(2, WIDTH), torch.zeros(size, 2, dtype=torch.long)
    with pytest.raises(ValueError, match='Expected'):
        gather_dot(x, table, index)
    with pytest.raises(ValueError, match='Expected'):
        scatter_product(x, table, index[0], index, 2)


def test_can_fuse():
    x = torch.ones(2, 3)
    assert can_fuse(x, x)
    assert not can_fuse(x, x.double())
    for other in (x.half(), x.long(), x.to('meta'), x[0], x[:, :0], x.repeat(1, 200)):
        assert not can_fuse(other)
