import pytest
import torch
from checks import WIDTH, assert_same, leaf, threads
from hypothesis import given
from hypothesis import strategies as st
from literal_network import by_heads
from torch.testing import assert_close

from torch_geometric_hsal.ops import recency_attention
from torch_geometric_hsal.ops.attention_plain import attend
from torch_geometric_hsal.ops.parts import GRAIN, count_summed_parts


def problem(num_edges, num_src=5, num_dst=4, width=WIDTH, dtype=torch.double, seed=0):
    """Four matrices and edges in no order, with tied ordinals."""
    torch.manual_seed(seed)
    matrices = [leaf(size, width, dtype=dtype) for size in (num_src, num_dst, 3, 3)]
    ends = [torch.randint(size, (num_edges,)) for size in (num_src, num_dst)]
    return matrices, torch.stack(ends), torch.randint(5, (num_edges,))


def by_loops(
    z_src, z_dst, rank_key, rank_value, edge_index, ordinal, shift=None, heads=1
):
    sent = z_src[edge_index[0]] + (0 if shift is None else shift)
    rows = []
    for n, z_n in enumerate(z_dst):
        edges = [e for e in range(len(ordinal)) if edge_index[1, e] == n]
        edges.sort(key=lambda e: -ordinal[e])
        around = [sent[e] for e in edges]
        rows.append(torch.cat(by_heads(z_n, around, rank_key, rank_value, heads)))
    return torch.stack(rows)


@given(st.integers(0, 25), st.integers(0, 999), st.booleans())
def test_equals_loops(num_edges, seed, presorted):
    matrices, edge_index, ordinal = problem(num_edges, seed=seed)
    if presorted:
        order = (10 * edge_index[1] - ordinal).argsort()
        edge_index, ordinal = edge_index[:, order], ordinal[order]
    args = (*matrices, edge_index, ordinal)
    assert_same(recency_attention(*args), by_loops(*args), matrices)


@given(
    num_edges=st.integers(0, 25),
    seed=st.integers(0, 999),
    presorted=st.booleans(),
    case=st.sampled_from([(2, 0, False), (1, 1, False), (2, 3, True), (1, 20, True)]),
)
def test_heads_and_edge_features(num_edges, seed, presorted, case):
    heads, edge_dim, learned = case  # Each kind of case compiles kernels of its own.
    matrices, edge_index, ordinal = problem(num_edges, width=heads * WIDTH, seed=seed)
    if presorted:
        order = (10 * edge_index[1] - ordinal).argsort()
        edge_index, ordinal = edge_index[:, order], ordinal[order]
    attr = leaf(num_edges, edge_dim).requires_grad_(learned)
    weight = leaf(edge_dim, heads * WIDTH)
    args = (*matrices, edge_index, ordinal)
    features = (attr, weight) if edge_dim else (None, None)
    assert_same(
        recency_attention(*args, None, *features, heads),
        by_loops(*args, attr @ weight, heads),
        [*matrices, weight, *[attr] * learned],
    )


def test_the_plain_operator_drops_the_same_weights():
    matrices, *edges = problem(20, width=2 * WIDTH)
    features = leaf(20, 3), leaf(3, 2 * WIDTH)
    args = (*matrices, *edges, torch.rand(20, 4).double(), *features, 2)
    assert_same(recency_attention(*args), attend(*args), [*matrices, *features])


def test_no_tensor_has_a_row_of_channels_for_each_edge():
    matrices, *edges = problem(1000, width=2 * WIDTH)
    features = leaf(1000, 2), leaf(2, 2 * WIDTH)

    def largest(operator):
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            operator(*matrices, *edges, None, *features, 2).sum().backward()
        return max(event.nbytes() for event in profile.kineto_results.events())

    assert largest(recency_attention) < 1000 * 2 * WIDTH * 8 <= largest(attend)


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


def test_opcheck_with_edge_features():
    matrices, *edges = problem(14, width=2 * WIDTH)
    args = (*matrices, *edges, leaf(0, 4).detach(), leaf(14, 3), leaf(3, 2 * WIDTH), 2)
    torch.library.opcheck(torch.ops.hsal.recency_attention, args)


@pytest.mark.parametrize('with_features', [False, True])
@pytest.mark.parametrize('num_dst', [1, 300])
def test_threads_equal_one(num_dst, with_features):
    matrices, *edges = problem(3 * GRAIN + 7, num_src=200, num_dst=num_dst)
    keep = torch.rand(3 * GRAIN + 7, 2).double()
    features = [leaf(len(keep), 2), leaf(2, WIDTH)] * with_features

    def run(count):
        with threads(count):
            assert count_summed_parts(len(keep), 200) == count
            out = recency_attention(*matrices, *edges, keep, *features)
            return out, torch.autograd.grad(out.square().sum(), matrices + features)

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
        (7, lambda x: x[:3]),
        (7, lambda x: x[:, :1]),
        (7, lambda x: x.float()),
        (7, lambda x: None),
        (8, lambda x: x[:, :3]),
        (8, lambda x: None),
        (9, lambda x: 2),
        (9, lambda x: 4),
    ],
)
def test_inputs_that_do_not_fit(place, change):
    matrices, *edges = problem(9)
    args = [*matrices, *edges, torch.ones(9, 2).double(), leaf(9, 2), leaf(2, WIDTH), 1]
    args[place] = change(args[place])
    with pytest.raises(ValueError, match='Expected'):
        recency_attention(*args)
