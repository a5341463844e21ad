import copy

import pytest
import torch
from checks import WIDTH, assert_same, leaf, threads, with_gradients
from hypothesis import given, settings
from hypothesis import strategies as st
from literal_network import layer_weights, literal_layer
from strategies import large_graph, sequel_graphs
from torch.testing import assert_close

from torch_geometric_hsal import HSALConv
from torch_geometric_hsal.data import Schema
from torch_geometric_hsal.ops.parts import GRAIN

INTERACTS, REVERSE, SEQUEL_OF = Schema().edge_types

both_paths = pytest.mark.parametrize('fused', [False, True])


def make(**options):
    """A layer whose weights depend on the options only."""
    torch.manual_seed(0)
    return HSALConv(WIDTH, num_ranks=3, **options).double()


def features(data):
    return {t: leaf(data[t].num_nodes, WIDTH) for t in data.node_types}


def edges_of(data, pick=lambda edge_type, edge_index: slice(None)):
    """The layer's two dicts, with the edges that `pick` gives for each type."""
    rows = {t: pick(t, data[t].edge_index) for t in data.edge_types}
    return (
        {t: data[t].edge_index[:, row] for t, row in rows.items()},
        {t: data[t].ordinal[row] for t, row in rows.items()},
    )


def shuffled(_, edge_index):
    return torch.randperm(edge_index.size(1))


@pytest.mark.parametrize('fusion', ['sum', 'mean', 'concat', 'attention'])
@pytest.mark.parametrize(
    'options',
    [{'positional': name} for name in ('sinusoidal', 'rotary', 'none')]
    + [{'sequels': False}],
    ids=str,
)
@settings(max_examples=8)
@given(graph=sequel_graphs(max_sequels=[-1]))
def test_equals_the_literal_layer(graph, fusion, options):
    for fused in (False, True):
        conv, x = make(fusion=fusion, fused=fused, **options), features(graph)
        expected = literal_layer(graph, x, layer_weights(conv), fusion, **options)
        out = conv(x, *edges_of(graph, shuffled))
        assert_same(out, expected, [*x.values(), *conv.parameters()])


@given(sequel_graphs(), st.sampled_from(['sum', 'attention']))
def test_residual_fused_equals_plain(graph, fusion):
    def run(fused):
        conv, x = make(residual=True, fusion=fusion, fused=fused), features(graph)
        out = conv(x, *edges_of(graph))
        return with_gradients(out, [*x.values(), *conv.parameters()])

    assert_close(run(True), run(False))


def test_residual_adds_to_its_input(data):
    conv, x = make(residual=True, dropout=1.0), features(data)
    assert_close(conv(x, *edges_of(data)), x)
    assert not conv.eval()(x, *edges_of(data))['user'].isclose(x['user']).any()


def test_threads_equal_the_plain_path():
    graph = large_graph(300, 3000, 3 * GRAIN)
    assert graph[SEQUEL_OF].num_edges > 3 * GRAIN

    def run(count, fused):
        conv, x = make(fused=fused), features(graph)
        with threads(count):
            out = conv(x, *edges_of(graph))
            return with_gradients(out, [*x.values(), *conv.parameters()])

    assert_close(run(3, fused=True), run(1, fused=False))


@both_paths
def test_gradcheck(data, fused):
    conv = make(fused=fused)

    def run(user, item):
        return tuple(conv({'user': user, 'item': item}, *edges_of(data)).values())

    assert torch.autograd.gradcheck(run, list(features(data).values()), fast_mode=True)


@both_paths
@given(graph=sequel_graphs(), residual=st.booleans(), more=st.data())
def test_leading_nodes_and_shared_rows(graph, residual, more, fused):
    conv = make(residual=residual, fused=fused)
    table = {t: leaf(3, WIDTH) for t in graph.node_types}
    row = {t: torch.randint(3, (graph[t].num_nodes,)) for t in table}
    size = {t: more.draw(st.integers(0, graph[t].num_nodes)) for t in table}
    kept = edges_of(graph, lambda t, edge_index: edge_index[1] < size[t[2]])

    def copies():
        return {t: table[t][row[t]] for t in table}

    def full(size):
        return {
            t: x[: size.get(t)] for t, x in conv(copies(), *edges_of(graph)).items()
        }

    inputs = [*table.values(), *conv.parameters()]
    assert_same(conv(table, *edges_of(graph), row_dict=row), full({}), inputs)
    assert_same(conv(copies(), *kept, num_dst_dict=size), full(size), inputs)
    assert_same(conv(table, *kept, num_dst_dict=size, row_dict=row), full(size), inputs)


@both_paths
@pytest.mark.parametrize('edge_type', [INTERACTS, REVERSE, SEQUEL_OF])
@pytest.mark.parametrize('row', [0, 1])
@pytest.mark.parametrize('index', [-1, 5])
def test_wrong_index(data, edge_type, row, index, fused):
    data = data.clone()
    data[edge_type].edge_index[row, 0] = index
    with pytest.raises((IndexError, RuntimeError), match=r'(?i)index|indices'):
        make(fused=fused)(features(data), *edges_of(data))


def test_missing_edge_types(data):
    conv, x = make(), features(data)
    none = edges_of(data, lambda t, _: slice(0 if t == SEQUEL_OF else None))
    edge_index, ordinal = edges_of(data)
    del edge_index[SEQUEL_OF], ordinal[SEQUEL_OF]
    assert_close(conv(x, edge_index, ordinal), conv(x, *none))
    del ordinal[REVERSE]
    with pytest.raises(ValueError, match=r'rev_interacts.*ToSequelGraph'):
        conv(x, edge_index, ordinal)


@pytest.mark.parametrize('in_channels', [-1, {'fan': 2, 'film': WIDTH}])
def test_other_names_and_widths(data, in_channels):
    schema = Schema(('fan', 'rates', 'film'))
    edges = [dict(zip(schema.edge_types, d.values())) for d in edges_of(data)]
    x = {'fan': leaf(3, 2), 'film': leaf(5, WIDTH), 'tag': leaf(1, 1)}
    out = HSALConv(in_channels, WIDTH, edge_type=schema.interacts).double()(x, *edges)
    assert (out['fan'].shape, out['film'].shape) == ((3, WIDTH), (5, WIDTH))
    assert out['tag'] is x['tag']


def test_attention_weights(data):
    conv, x = make(), features(data)
    out, weights = conv(x, *edges_of(data), return_attention_weights=True)
    assert_close(out, conv(x, *edges_of(data)))
    assert set(weights) == {INTERACTS, REVERSE}
    for edge_type, alpha in weights.items():
        dst = data[edge_type].edge_index[1]
        total = alpha.new_zeros(5, 2).index_add(0, dst, alpha)
        assert_close(total[dst], torch.ones_like(alpha))


def test_hooks_reach_the_relations(data):
    conv, x, sizes = make(), features(data), []
    handle = conv.register_message_forward_hook(
        lambda *args: sizes.append(len(args[2]))
    )
    hooked = conv(x, *edges_of(data))
    handle.remove()
    assert_close(hooked, conv(x, *edges_of(data)))
    assert sizes == [6, 6, 3]


@pytest.mark.parametrize('option', ['dropout', 'attention_dropout'])
def test_dropout_acts_in_training_only(data, option):
    x = features(data)
    expected, conv = make()(x, *edges_of(data)), make(**{option: 0.5})
    assert not conv(x, *edges_of(data))['user'].allclose(expected['user'])
    assert_close(conv.eval()(x, *edges_of(data)), expected)


def test_reset_parameters_draws_every_weight():
    conv = HSALConv(2, WIDTH, residual=True)
    for weight in conv.parameters():
        weight.data.fill_(torch.nan)
    conv.reset_parameters()
    assert all(weight.isfinite().all() for weight in conv.parameters())


def test_copy_and_compile(data):
    conv, x = make(), features(data)
    compiled = torch.compile(copy.deepcopy(conv), fullgraph=True, backend='aot_eager')
    assert_same(compiled(x, *edges_of(data)), conv(x, *edges_of(data)), x.values())


@pytest.mark.parametrize(
    'options',
    [
        {'fusion': 'max'},
        {'positional': 'learned'},
        {'num_ranks': 0},
        {'in_channels': -1},
        {'dropout': 1.5},
        {'dropout': -0.1},
    ],
    ids=str,
)
def test_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        HSALConv(**{'in_channels': 4} | options)
