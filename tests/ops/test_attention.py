import pytest
import torch
from checks import WIDTH, assert_same, leaf, threads
from hypothesis import given
from hypothesis import strategies as st
from literal_network import long_and_short
from torch.testing import assert_close

from torch_geometric_hsal.ops import recency_attention
from torch_geometric_hsal.ops.parts import GRAIN, count_summed_parts


def problem(num_edges, num_src=5, num_dst=4, width=WIDTH, dtype=torch.double, seed=0):
    """Four matrices and edges in no order, with tied ordinals."""
    torch.manual_seed(seed)
    matrices = [leaf(size, width, dtype=dtype) for size in (num_src, num_dst, 3, 3)]
    ends = [torch.randint(size, (num_edges,)) for size in (num_src, num_dst)]
    return matrices, torch.stack(ends), torch.randint(5, (num_edges,))


def by_loops(z_src, z_dst, rank_key, rank_value, edge_index, ordinal):
    rows = []
    for n, z_n in enumerate(z_dst):
        edges = [e for e in range(len(ordinal)) if edge_index[1, e] == n]
        edges.sort(key=lambda e: -ordinal[e])
        around = [z_src[edge_index[0, e]] for e in edges]
        rows.append(torch.cat(long_and_short(z_n, around, rank_key, rank_value)))
    return torch.stack(rows)


@given(st.integers(0, 25), st.integers(0, 999), st.booleans())
def test_equals_loops(num_edges, seed, presorted):
    matrices, edge_index, ordinal = problem(num_edges, seed=seed)
    if presorted:
        order = (10 * edge_index[1] - ordinal).argsort()
        edge_index, ordinal = edge_index[:, order], ordinal[order]
    args = (*matrices, edge_index, ordinal)
    assert_same(recency_attention(*args), by_loops(*args), matrices)


@pytest.mark.parametrize('width', [1, 50])
def test_single_precision(width):
    matrices, *edges = problem(20, width=width, dtype=torch.float)
    out = recency_attention(*matrices, *edges)
    assert_same(out, by_loops(*matrices, *edges), matrices, tolerance=1e-4)


def test_strided_inputs_and_narrow_indices():
    (_, _, *tables), edge_index, ordinal = problem(20)
    wide, turned = leaf(5, 2 * WIDTH), leaf(WIDTH, 4)
    args = (
        wide[:, ::2],
        turned.t(),
        *tables,
        edge_index.int().t().clone().t(),
        ordinal,
    )
    assert_same(recency_attention(*args), by_loops(*args), [wide, turned])


def test_large_logits_do_not_overflow():
    matrices, *edges = problem(20)
    assert recency_attention(*(1e3 * x for x in matrices), *edges).isfinite().all()


@pytest.mark.parametrize(('num_src', 'num_dst'), [(0, 3), (3, 0), (0, 0)])
def test_no_nodes(num_src, num_dst):
    matrices = [leaf(size, WIDTH) for size in (num_src, num_dst, 2, 2)]
    none = torch.empty(2, 0, dtype=torch.long)
    out = recency_attention(*matrices, none, none[0])
    assert_same(out, torch.zeros(num_dst, 2 * WIDTH).double(), matrices)


def test_keep_scales_each_weight():
    z_src, zeros = leaf(2, WIDTH), torch.zeros(1, WIDTH).double()
    keep = torch.tensor([[2.0, 0.0], [0.0, 0.0]]).double()
    edges = torch.tensor([[0, 1], [0, 0]]), torch.tensor([1, 2])
    out = recency_attention(z_src, zeros, zeros, zeros, *edges, keep)
    assert_close(out[0], torch.cat([z_src[1], zeros[0]]))


@pytest.mark.parametrize('dropping', [False, True])
def test_gradcheck_and_opcheck(dropping):
    matrices, *edges = problem(14)
    keep = 2 * torch.randint(2, (14 * dropping, 2)).double()
    assert torch.autograd.gradcheck(
        lambda *inputs: recency_attention(*inputs, *edges, keep), matrices
    )
    torch.library.opcheck(torch.ops.hsal.recency_attention, (*matrices, *edges, keep))


@pytest.mark.parametrize('num_dst', [1, 300])
def test_threads_equal_one(num_dst):
    matrices, *edges = problem(3 * GRAIN + 7, num_src=200, num_dst=num_dst)
    keep = torch.rand(3 * GRAIN + 7, 2).double()

    def run(count):
        with threads(count):
            assert count_summed_parts(len(keep), 200) == count
            out = recency_attention(*matrices, *edges, keep)
            return out, torch.autograd.grad(out.square().sum(), matrices)

    assert_close(run(3), run(1))
    assert_close(run(3), run(3), atol=0, rtol=0)


@pytest.mark.parametrize(
    ('row', 'index'), [(0, -1), (0, 5), (0, 2**32), (1, -1), (1, 4), (1, 2**62)]
)
def test_wrong_index(row, index):
    matrices, edge_index, ordinal = problem(9)
    edge_index[row, 4] = index
    with pytest.raises(IndexError, match='edge_index'):
        recency_attention(*matrices, edge_index, ordinal)


@pytest.mark.parametrize(
    ('place', 'change'),
    [
        (1, lambda x: x[:, :3]),
        (1, lambda x: x.float()),
        (2, lambda x: x[:2]),
        (4, lambda x: x[:1]),
        (5, lambda x: x[:3]),
        (6, lambda x: x[:3]),
    ],
)
def test_inputs_that_do_not_fit(place, change):
    matrices, *edges = problem(9)
    args = [*matrices, *edges, torch.ones(9, 2).double()]
    args[place] = change(args[place])
    with pytest.raises(ValueError, match='Expected'):
        recency_attention(*args)
