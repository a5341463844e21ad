"""`edge_attr`, `heads` and other types than its own, in the layers and the network."""

import copy

import pytest
import torch
from batches import make_model, untrimmed
from checks import WIDTH, assert_same, leaf
from hypothesis import given, settings
from literal_network import layer_weights, literal_layer
from strategies import large_graph, sequel_graphs
from torch.testing import assert_close
from torch_geometric.nn import HeteroConv

from torch_geometric_hsal import (
    HSALGNN,
    HSALConv,
    NextItemLoader,
    RecencyAttentionConv,
    SequelConv,
    SequelSampler,
    leave_one_out,
)
from torch_geometric_hsal.data import Schema

INTERACTS, REVERSE, SEQUEL_OF = Schema().edge_types
both_paths = pytest.mark.parametrize('fused', [False, True])


def rated(graph, attr=None):
    """A copy in which each event and its reverse edge have the same two features."""
    graph = copy.copy(graph)
    attr = leaf(graph[INTERACTS].num_edges, 2) if attr is None else attr
    graph[INTERACTS].edge_attr = graph[REVERSE].edge_attr = attr
    return graph


def features(graph, width=WIDTH):
    return {t: leaf(graph[t].num_nodes, width) for t in ('user', 'item')}


def edges(graph):
    return graph.edge_index_dict, graph.ordinal_dict, graph.edge_attr_dict


@both_paths
@pytest.mark.parametrize(('heads', 'edge_dim'), [(1, 2), (2, 2), (2, None)])
@settings(max_examples=8)
@given(graph=sequel_graphs(max_sequels=[-1]))
def test_equals_the_literal_layer(graph, heads, edge_dim, fused):
    graph, width = rated(graph), heads * WIDTH
    options = {'heads': heads, 'edge_dim': edge_dim, 'num_ranks': 3, 'fused': fused}
    conv, x = HSALConv(width, **options).double(), features(graph, width)
    out = conv(x, *edges(graph)[: 3 if edge_dim else 2])
    expected = literal_layer(graph, x, layer_weights(conv), heads=heads)
    inputs = [*x.values(), *conv.parameters(), graph[INTERACTS].edge_attr]
    assert_same(out, expected, inputs)


def test_only_edge_features_add_weights():
    paper = set(HSALConv(4).state_dict())
    assert set(HSALConv(4, heads=2).state_dict()) == paper
    added = set(HSALConv(4, edge_dim=3).state_dict()) - paper
    assert [name.endswith('.lin_edge.weight') for name in added] == [True, True]


@both_paths
def test_lazy_widths_and_a_vector_of_stars(data, fused):
    stars = torch.tensor([5, 1, 2, 4, 3, 1])
    conv = HSALConv((-1, -1), WIDTH, edge_dim=-1, fused=fused).double()
    x = {'user': leaf(3, 2), 'item': leaf(5, 4)}
    out = conv(x, *edges(rated(data, stars)))
    sized = HSALConv((2, 4), WIDTH, edge_dim=1).double()
    sized.load_state_dict(conv.state_dict())
    assert_close(sized(x, *edges(rated(data, stars.double().view(-1, 1)))), out)
    assert not conv(x, *edges(rated(data, 6 - stars)))['user'].allclose(out['user'])
    sized.reset_parameters()
    for t in (INTERACTS, REVERSE):
        assert not sized.convs[t].lin_edge.weight.equal(conv.convs[t].lin_edge.weight)


def test_relation_layers_in_hetero_conv(data):
    graph, x = rated(data), {'user': leaf(3, 2), 'item': leaf(5, 4)}
    attention = RecencyAttentionConv((-1, -1), WIDTH, edge_dim=2)
    conv = HeteroConv({REVERSE: attention, SEQUEL_OF: SequelConv((-1, -1), WIDTH)})
    index, ordinal, attr = edges(graph)
    out = conv.double()(x, index, edge_ordinal_dict=ordinal, edge_attr_dict=attr)
    args = ((x['item'], x['user']), index[REVERSE], ordinal[REVERSE])
    assert_close(out['user'], attention(*args, edge_attr=attr[REVERSE]))
    assert out['item'].shape == (5, WIDTH)
    with pytest.raises(TypeError, match='edge_attr='):
        attention(*args, attr[REVERSE])


def test_each_head_has_weights_of_its_own(data):
    conv, x = HSALConv(WIDTH, heads=3, edge_dim=2).double(), features(data)
    _, weights = conv(x, *edges(rated(data)), return_attention_weights=True)
    alpha, dst = weights[REVERSE], data[REVERSE].edge_index[1]
    assert_close(alpha.new_zeros(3, 6).index_add(0, dst, alpha), alpha.new_ones(3, 6))
    assert len(alpha[0].unique()) == 6


@pytest.mark.parametrize(
    ('edge_dim', 'attr', 'message'),
    [
        (None, torch.ones(6, 2), "needs 'edge_dim'"),
        (3, torch.ones(6, 2), r'shape \[6, 3\]'),
        (2, torch.ones(5, 2), r'shape \[6, 2\]'),
        (2, torch.ones(6, 2, 1), r'shape \[6, 2\]'),
    ],
)
def test_features_that_do_not_fit(data, edge_dim, attr, message):
    conv = HSALConv(WIDTH, edge_dim=edge_dim).double()
    with pytest.raises(ValueError, match=message):
        conv(features(data), *edges(rated(data, attr)))


def test_missing_features(data):
    index, ordinal, attr = edges(rated(data))
    conv, x = HSALConv(WIDTH, edge_dim=2).double(), features(data)
    with pytest.raises(ValueError, match='rev_interacts'):
        conv(x, index, ordinal, {INTERACTS: attr[INTERACTS]})
    with pytest.raises(ValueError, match="needs 'edge_attr'"):
        conv.convs[INTERACTS](tuple(x.values()), index[INTERACTS], ordinal[INTERACTS])


@pytest.mark.parametrize('options', [{'heads': 3}, {'heads': 0}, {'edge_dim': 0}])
def test_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        HSALConv(4, **options)


def add_genres(graph):
    graph = copy.copy(graph)
    graph['genre'].num_nodes = 2
    graph['genre', 'of', 'item'].edge_index = torch.tensor([[0, 1], [0, 0]])
    graph['genre', 'of', 'item'].edge_attr = torch.ones(2, 7)
    return graph


def test_other_types_pass_by(data):
    graph, x, genres = rated(data), features(data), leaf(2, 1)
    conv = HSALConv(WIDTH, edge_dim=2).double()
    out = conv(x | {'genre': genres}, *edges(add_genres(graph)))
    assert_close(out, conv(x, *edges(graph)) | {'genre': genres})


@pytest.fixture
def batch():
    graph = large_graph(12, 40, 120)
    graph, targets = leave_one_out(graph).train
    graph = rated(graph, torch.randn(graph[INTERACTS].num_edges, 2))
    sampler = SequelSampler(graph, num_hops=2)
    return graph, next(iter(NextItemLoader(graph, sampler, targets, batch_size=5)))


@pytest.mark.parametrize('residual', [False, True])
def test_the_network_trims_the_features_with_the_edges(batch, residual):
    graph, batch = batch
    model = make_model(graph, 2, edge_dim=2, residual=residual)
    index, ordinal, attr = edges(batch)
    expected = model(model.embed(batch), index, ordinal, edge_attr_dict=attr)[:5]
    assert_same(model.encode(batch), expected, model.parameters())

    batch = add_genres(batch)
    batch['genre'].num_sampled_nodes = [0, 2]
    batch['genre', 'of', 'item'].num_sampled_edges = [2]
    assert_close(model.encode(batch), expected)


def test_a_network_without_edge_dim_leaves_the_features(batch):
    graph, batch = batch
    model = make_model(graph, 2)
    assert_close(model.encode(batch), untrimmed(model, batch)[:5])


def test_a_network_with_a_lazy_edge_dim(batch):
    model = HSALGNN(12, 40, WIDTH, 2, edge_dim=-1).double()
    model.encode(batch[1])
    assert model.convs[1].convs[REVERSE].lin_edge.weight.shape == (WIDTH, 2)
    assert model.encode(batch[1]).shape == (5, WIDTH)
    assert all(x.numel() for x in model.parameters())
