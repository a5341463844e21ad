"""The layers of one relation: `RecencyAttentionConv` and `SequelConv`."""

import pytest
import torch
from checks import WIDTH, assert_same, leaf
from literal_network import sequel_term
from torch.testing import assert_close
from torch_geometric.nn import HeteroConv

from torch_geometric_hsal import RecencyAttentionConv, SequelConv

both_paths = pytest.mark.parametrize('fused', [False, True])
both_layers = pytest.mark.parametrize('layer', [RecencyAttentionConv, SequelConv])


@both_layers
@pytest.mark.parametrize('dtype', [torch.long, torch.int])
def test_fused_equals_plain_with_ties(layer, dtype):
    conv, x = layer(WIDTH, WIDTH).double(), (leaf(5, WIDTH), leaf(7, WIDTH))
    edges = torch.randint(5, (2, 30), dtype=dtype), torch.randint(3, (30,), dtype=dtype)
    fused = conv(x, *edges)
    conv.fused = False
    assert_same(fused, conv(x, *edges), [*x, *conv.parameters()])
    assert not fused[5:].any()


@both_layers
@both_paths
def test_only_the_plain_path_makes_messages(layer, fused):
    conv, calls = layer(WIDTH, WIDTH, fused=fused).double(), []
    conv.update = lambda inputs: calls.append(inputs) or inputs
    conv(leaf(2, WIDTH), torch.tensor([[0], [1]]), torch.tensor([1]))
    assert len(calls) == (not fused)


@both_layers
def test_bfloat16(layer):
    conv, x = layer(WIDTH, WIDTH).double(), leaf(5, WIDTH)
    edges = torch.randint(5, (2, 12)), torch.arange(12)
    expected = conv(x, *edges)
    out = conv.bfloat16()(x.bfloat16(), *edges)
    assert_close(out, expected.bfloat16(), atol=0.05, rtol=0.05)


@both_layers
@both_paths
@pytest.mark.parametrize(('row', 'index'), [(0, -1), (0, 3), (1, -1), (1, 2)])
def test_wrong_index(layer, fused, row, index):
    edge_index = torch.zeros(2, 2, dtype=torch.long)
    edge_index[row, 1] = index
    conv = layer(WIDTH, WIDTH, fused=fused).double()
    with pytest.raises((IndexError, RuntimeError), match=r'(?i)index|indices'):
        conv((leaf(3, WIDTH), leaf(2, WIDTH)), edge_index, torch.arange(2))


@both_layers
def test_malformed_edges(layer):
    conv, x, edges = layer(2, 2), torch.ones(3, 2), torch.ones(2, 3, dtype=torch.long)
    for wrong in (edges.float(), edges.bool(), edges.t(), edges[0]):
        with pytest.raises(ValueError, match="'edge_index' must"):
            conv(x, wrong, edges[0])
    with pytest.raises(ValueError, match=r"'edge_ordinal' must have the shape \[3\]"):
        conv(x, edges, edges[0, :2])


@both_paths
@pytest.mark.parametrize('positional', ['sinusoidal', 'rotary'])
def test_odd_width(data, positional, fused):
    x, edges = leaf(5, 5), data['sequel_of']
    conv = SequelConv(5, positional=positional, fused=fused)
    expected = torch.stack([sequel_term(data, x, i, positional) for i in range(5)])
    assert_same(conv(x, edges.edge_index, edges.ordinal), expected, [x])


@both_paths
def test_attention_dropout(fused):
    conv = RecencyAttentionConv(WIDTH, WIDTH, dropout=0.5, project=False, fused=fused)
    x, node = leaf(2000, WIDTH), torch.arange(2000)
    args = (x, node.repeat(2, 1), node)  # One edge a node, so each weight is 1.
    factor = conv.double()(*args) / conv.eval()(*args)
    long, short = factor[:, 0], factor[:, WIDTH]
    assert_close(factor, torch.stack([long, short], 1).repeat_interleave(WIDTH, 1))
    assert factor.round().unique().tolist() == [0, 2]
    assert factor.mean().item() == pytest.approx(1, abs=0.05)
    assert (long * short).mean().item() == pytest.approx(1, abs=0.15)


def test_in_hetero_conv_with_lazy_widths(data):
    convs = {t: RecencyAttentionConv(-1, WIDTH) for t in data.edge_types[:2]}
    conv = HeteroConv(convs | {data.edge_types[2]: SequelConv(-1, WIDTH)}).double()
    x_dict = {'user': leaf(3, 2), 'item': leaf(5, WIDTH)}
    out = conv(x_dict, data.edge_index_dict, edge_ordinal_dict=data.ordinal_dict)
    assert (out['user'].shape, out['item'].shape) == ((3, WIDTH), (5, WIDTH))
