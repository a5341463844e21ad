"""Every way of giving edges has the result of plain indices."""

import pytest
import torch
from checks import WIDTH, assert_same, leaf
from hypothesis import given
from hypothesis import strategies as st
from strategies import sequel_graphs
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor

from torch_geometric_hsal import HSALGNN, HSALConv, RecencyAttentionConv, build_graph

needs_torch_sparse = pytest.mark.skipif(
    not WITH_TORCH_SPARSE, reason='torch-sparse is not installed'
)
both_layouts = pytest.mark.parametrize('layout', [torch.sparse_coo, torch.sparse_csr])
pytestmark = pytest.mark.filterwarnings('ignore:Sparse (CSR|invariant)')


def features(data):
    return {t: leaf(data[t].num_nodes, WIDTH) for t in data.node_types}


def assert_like_indices(conv, data, edges, ordinals):
    x = features(data)
    expected = conv(x, data.edge_index_dict, data.ordinal_dict)
    assert_same(conv(x, edges, ordinals), expected, [*x.values(), *conv.parameters()])


@pytest.fixture
def repeats():
    return build_graph({'user': [0, 0, 0], 'item': [0, 1, 0]})[0]


@pytest.mark.parametrize('fused', [False, True])
@pytest.mark.parametrize('sort_by', [None, 'row', 'col'])
def test_edge_index(data, fused, sort_by):
    edges, ordinals = {}, data.ordinal_dict
    for t, edge_index in data.edge_index_dict.items():
        edges[t] = EdgeIndex(edge_index, sparse_size=data[t].size())
        if sort_by:
            edges[t], order = edges[t].sort_by(sort_by)
            ordinals[t] = ordinals[t] if order is None else ordinals[t][order]
    assert_like_indices(HSALConv(WIDTH, fused=fused).double(), data, edges, ordinals)


@both_layouts
def test_torch_layouts(data, layout):
    sparse = ToSparseTensor(layout=layout)(data)
    conv = HSALConv(WIDTH).double()
    assert_like_indices(conv, data, sparse.adj_t_dict, sparse.ordinal_dict)


@pytest.mark.parametrize(
    'layout', [torch.sparse_csr, pytest.param(None, marks=needs_torch_sparse)]
)
def test_edge_features_move_with_the_edges(data, layout):
    for edge_type in data.edge_types[:2]:
        data[edge_type].edge_attr = leaf(8, 2).detach()
    sparse, x = ToSparseTensor(attr=None, layout=layout)(data), features(data)
    conv = HSALConv(WIDTH, edge_dim=2).double()
    assert_same(
        conv(x, sparse.adj_t_dict, sparse.ordinal_dict, sparse.edge_attr_dict),
        conv(x, data.edge_index_dict, data.ordinal_dict, data.edge_attr_dict),
        [*x.values(), *conv.parameters()],
    )


@both_layouts
def test_torch_layouts_merge_repeats(repeats, layout):
    sparse = ToSparseTensor(layout=layout)(repeats)
    with pytest.raises(ValueError, match=r'2 entries.*\[3\].*merge repeated events'):
        HSALConv(WIDTH).double()(
            features(sparse), sparse.adj_t_dict, sparse.ordinal_dict
        )


@needs_torch_sparse
@given(sequel_graphs(), st.sampled_from(['sinusoidal', 'rotary', 'none']))
def test_sparse_tensor_keeps_repeats(graph, positional):
    sparse = ToSparseTensor()(graph)
    conv = HSALConv(WIDTH, positional=positional, num_ranks=3).double()
    assert_like_indices(conv, graph, sparse.adj_t_dict, sparse.ordinal_dict)


@needs_torch_sparse
def test_sparse_tensor_runs_segment_operations(data, x_dict):
    sparse, conv, calls = ToSparseTensor()(data), HSALConv(WIDTH).double(), []
    with torch.profiler.profile() as profile:
        out = conv(x_dict, sparse.adj_t_dict, sparse.ordinal_dict)
    names = [event.name for event in profile.events()]
    assert names.count('torch_scatter::segment_sum_csr') == 3
    assert '_RecencyAttention' not in names

    conv.register_message_and_aggregate_forward_hook(lambda m, *_: calls.append(m))
    assert_close(conv(x_dict, sparse.adj_t_dict, sparse.ordinal_dict), out)
    assert set(calls) == set(conv.convs.values())


@needs_torch_sparse
def test_coalesced_sparse_tensor(repeats):
    sparse = ToSparseTensor()(repeats)
    merged = {t: adj_t.coalesce() for t, adj_t in sparse.adj_t_dict.items()}
    with pytest.raises(ValueError, match='merge repeated events'):
        HSALConv(WIDTH).double()(features(sparse), merged, sparse.ordinal_dict)


@needs_torch_sparse
def test_ordinals_must_move_with_the_edges(data, x_dict):
    conv, edges = RecencyAttentionConv(WIDTH, WIDTH).double(), data['interacts']
    x = (x_dict['user'], x_dict['item'])
    adj = SparseTensor.from_edge_index(edges.edge_index, edges.ordinal, edges.size())
    expected = conv(x, edges.edge_index, edges.ordinal)
    assert_close(conv(x, adj.t(), adj.t().storage.value()), expected)
    with pytest.raises(ValueError, match='another order'):
        conv(x, adj.t(), edges.ordinal)


def test_a_matrix_must_be_transposed(data, x_dict):
    edges = ToSparseTensor(layout=torch.sparse_coo)(data)['interacts']
    conv = RecencyAttentionConv(WIDTH, WIDTH).double()
    with pytest.raises(ValueError, match=r'\[5, 3\], got \[3, 5\]'):
        conv((x_dict['user'], x_dict['item']), edges.adj_t.t(), edges.ordinal)


def test_the_network_takes_matrices_but_cannot_trim_them(data, x_dict):
    sparse, model = ToSparseTensor()(data), HSALGNN(3, 5, WIDTH).double().eval()
    args = (x_dict, sparse.adj_t_dict, sparse.ordinal_dict)
    assert_close(model(*args), model(x_dict, data.edge_index_dict, data.ordinal_dict))
    nodes = {t: [len(x)] for t, x in x_dict.items()}
    edges = {t: [len(x)] for t, x in data.ordinal_dict.items()}
    with pytest.raises(ValueError, match='Trimming needs edge indices'):
        model(*args, nodes, edges)
    with pytest.raises(ValueError, match="'row_dict' needs edge indices"):
        model(*args, row_dict={t: torch.arange(len(x)) for t, x in x_dict.items()})
