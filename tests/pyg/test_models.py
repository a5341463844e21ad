"""The layers inside PyG's containers, and as ordinary modules."""

import copy
import io

import pytest
import torch
from checks import WIDTH, assert_same
from torch.testing import assert_close
from torch_geometric.nn import HeteroConv, HGTConv, SAGEConv, Sequential, to_hetero

from torch_geometric_hsal import HSALConv, RecencyAttentionConv, SequelConv
from torch_geometric_hsal.data import Schema

INTERACTS, REVERSE, SEQUEL_OF = Schema().edge_types

all_layers = pytest.mark.parametrize(
    'layer', [HSALConv, RecencyAttentionConv, SequelConv]
)


def run(conv, data, x_dict):
    """The items' new features, from a layer of any kind."""
    if isinstance(conv, HSALConv):
        return conv(x_dict, data.edge_index_dict, data.ordinal_dict)['item']
    edges = data[SEQUEL_OF if isinstance(conv, SequelConv) else INTERACTS]
    x_src = x_dict['item' if isinstance(conv, SequelConv) else 'user']
    return conv((x_src, x_dict['item']), edges.edge_index, edges.ordinal)


def test_stacked_with_hetero_conv_and_hgt_conv(data, x_dict):
    def stack(fused):
        torch.manual_seed(0)
        sage = HeteroConv({t: SAGEConv(WIDTH, 4) for t in data.edge_types})
        hsal = HSALConv(4, WIDTH, fused=fused)
        layers = [
            (sage, 'x, edges -> x'),
            (hsal, 'x, edges, ordinals -> x'),
            (HGTConv(WIDTH, WIDTH, data.metadata(), heads=2), 'x, edges -> x'),
        ]
        model = Sequential('x, edges, ordinals', layers).double()
        return model(x_dict, data.edge_index_dict, data.ordinal_dict), [sage, hsal]

    out, layers = stack(fused=True)
    weights = [weight for layer in layers for weight in layer.parameters()]
    total = out['user'].sum() + out['item'].sum()
    assert all(x.any() for x in torch.autograd.grad(total, weights, retain_graph=True))
    assert_same(out, stack(fused=False)[0], x_dict.values())


def relation_sums(convs, data, x_dict):
    out = dict.fromkeys(x_dict, 0)
    for (src, name, dst), conv in convs.items():
        edges = data[src, name, dst]
        out[dst] += conv((x_dict[src], x_dict[dst]), edges.edge_index, edges.ordinal)
    return out


def test_relation_layers_in_hetero_conv(data, x_dict):
    convs = {t: RecencyAttentionConv(-1, WIDTH) for t in (INTERACTS, REVERSE)}
    convs[SEQUEL_OF] = SequelConv(-1, WIDTH)
    conv = HeteroConv(convs).double()
    out = conv(x_dict, data.edge_index_dict, data.ordinal_dict)
    assert_same(out, relation_sums(convs, data, x_dict), x_dict.values())


def test_hetero_conv_without_the_receivers_features(data, x_dict):
    convs = {t: RecencyAttentionConv(-1, WIDTH) for t in (INTERACTS, REVERSE)}
    del x_dict['item']
    with pytest.raises(ValueError, match='need features'):
        HeteroConv(convs)(x_dict, data.edge_index_dict, data.ordinal_dict)


class Homogeneous(torch.nn.Module):
    def __init__(self, layer=RecencyAttentionConv):
        super().__init__()
        self.conv = layer(-1, WIDTH)

    def forward(self, x, edge_index, edge_ordinal):
        return self.conv(x, edge_index, edge_ordinal)


def test_attention_under_to_hetero(data, x_dict):
    x_dict['user'] = x_dict['user'][:, :2]
    model = to_hetero(Homogeneous(), data.metadata()).double()
    out = model(x_dict, data.edge_index_dict, data.ordinal_dict)
    convs = {t: model.conv['__'.join(t)] for t in data.edge_types}
    assert_close(out, relation_sums(convs, data, x_dict))
    assert not convs[INTERACTS].rank_key.equal(convs[REVERSE].rank_key)


def test_a_relation_without_ordinals_under_to_hetero(data, x_dict):
    similar = data['item', 'resembles', 'item']
    similar.edge_index = torch.tensor([[0], [1]])
    model = to_hetero(Homogeneous(), data.metadata()).double()
    with pytest.raises(ValueError, match=r'to zeros'):
        model(x_dict, data.edge_index_dict, data.ordinal_dict)
    similar.ordinal = torch.zeros(1)
    out = model(x_dict, data.edge_index_dict, data.ordinal_dict)
    assert out['item'].shape == (5, WIDTH)


def test_the_whole_layer_under_to_hetero(data, x_dict):
    model = to_hetero(Homogeneous(HSALConv), data.metadata())
    with pytest.raises(ValueError, match=r'to_hetero.*RecencyAttentionConv'):
        model(x_dict, data.edge_index_dict, data.ordinal_dict)


@all_layers
@pytest.mark.parametrize('step', ['propagate', 'message', 'aggregate'])
@pytest.mark.parametrize('when', ['forward_pre', 'forward'])
def test_hooks_fire_until_removed(data, x_dict, layer, step, when):
    conv, calls = layer(WIDTH, WIDTH).double(), []
    register = getattr(conv, f'register_{step}_{when}_hook')
    handle = register(lambda module, *_: calls.append(module))
    hooked = run(conv, data, x_dict)
    handle.remove()
    assert_close(run(conv, data, x_dict), hooked)
    assert len(calls) == len(set(calls)) == (3 if layer is HSALConv else 1)


@all_layers
def test_a_hook_can_change_the_messages(data, x_dict, layer):
    conv = layer(WIDTH, WIDTH).double()
    no_edges = data.edge_subgraph(dict.fromkeys(data.edge_types, torch.arange(0)))
    expected = run(conv, no_edges, x_dict)
    assert not run(conv, data, x_dict).allclose(expected)
    conv.register_message_forward_hook(lambda _, inputs, out: 0 * out)
    assert_close(run(conv, data, x_dict), expected)


@all_layers
def test_reset_parameters_of_a_lazy_layer(data, x_dict, layer):
    conv = layer(-1, WIDTH).double()
    conv.reset_parameters()
    run(conv, data, x_dict)
    before = copy.deepcopy(conv.state_dict())
    conv.reset_parameters()
    assert not any(x.equal(before[name]) for name, x in conv.state_dict().items())


@all_layers
def test_repr(layer):
    assert repr(layer(-1, 4)) == f'{layer.__name__}(-1, 4)'


@all_layers
@pytest.mark.parametrize('in_channels', [-1, WIDTH])
def test_copies(data, x_dict, layer, in_channels):
    conv = copy.deepcopy(layer(in_channels, WIDTH).double())
    expected = run(conv, data, x_dict)
    loaded = layer(in_channels, WIDTH).double()
    loaded.load_state_dict(conv.state_dict())
    torch.save(conv, file := io.BytesIO())
    file.seek(0)
    copies = [copy.deepcopy(conv), loaded, torch.load(file, weights_only=False)]
    conv.reset_parameters()
    for other in copies:
        assert_close(run(other, data, x_dict), expected)


def test_attention_weights_make_the_output(data, x_dict):
    conv = RecencyAttentionConv(WIDTH, WIDTH, project=False).double()
    edges, x = data[INTERACTS], (x_dict['user'], x_dict['item'])
    out, (edge_index, alpha) = conv(
        x, edges.edge_index, edges.ordinal, return_attention_weights=True
    )
    assert edge_index.equal(edges.edge_index)
    src, dst = edge_index
    short = torch.zeros_like(x[1]).index_add(0, dst, alpha[:, 1:] * x[0][src])
    assert_close(out[:, WIDTH:], short)
    assert_close(out, run(conv, data, x_dict))
