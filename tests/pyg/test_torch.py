"""Compiling, and other precisions than float32."""

import copy

import pytest
import torch
from checks import WIDTH, assert_same, with_gradients
from torch.testing import assert_close

from torch_geometric_hsal import HSALConv, SequelConv

both_paths = pytest.mark.parametrize('fused', [False, True])


@pytest.fixture(autouse=True)
def forget_compiled_graphs():
    torch.compiler.reset()


@both_paths
def test_one_compiled_graph_serves_all_sizes(data, x_dict, fused):
    conv = HSALConv(WIDTH, residual=True, positional='rotary', fused=fused).double()
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend='eager')
    for size, stance in [(8, 'default'), (7, 'fail_on_recompile')]:
        graph = data.edge_subgraph(
            dict.fromkeys(data.edge_types[:2], torch.arange(size))
        )
        args = (x_dict, graph.edge_index_dict, graph.ordinal_dict)
        with torch.compiler.set_stance(stance):
            out = compiled(*args)
        assert_same(out, conv(*args), [*x_dict.values(), *conv.parameters()])


@pytest.mark.slow
def test_default_compiler(data, x_dict):
    conv = HSALConv(WIDTH).double()
    args = (x_dict, data.edge_index_dict, data.ordinal_dict)
    out = torch.compile(conv, fullgraph=True)(*args)
    assert_same(out, conv(*args), [*x_dict.values(), *conv.parameters()])


@both_paths
@pytest.mark.parametrize('residual', [False, True])
@pytest.mark.parametrize(('autocast', 'tolerance'), [(False, 1e-5), (True, 0.1)])
def test_near_float64(data, x_dict, fused, residual, autocast, tolerance):
    layers = torch.nn.ModuleList(
        HSALConv(WIDTH, residual=residual, fusion=fusion, fused=fused)
        for fusion in ('sum', 'attention')
    )

    def run(layers, x):
        for conv in layers:
            x = conv(x, data.edge_index_dict, data.ordinal_dict)
        return x

    expected = run(copy.deepcopy(layers).double(), x_dict)
    assert expected['item'].dtype == torch.double
    with torch.autocast('cpu', torch.bfloat16, enabled=autocast):
        out = run(layers, {t: x.float() for t, x in x_dict.items()})
    rounded = autocast and not residual
    assert out['item'].dtype == (torch.bfloat16 if rounded else torch.float)
    assert_close(
        with_gradients({t: x.double() for t, x in out.items()}, x_dict.values()),
        with_gradients(expected, x_dict.values()),
        atol=tolerance,
        rtol=tolerance,
    )


def test_bfloat16_counts_a_long_series():
    edge_index = torch.stack([torch.arange(1, 1001), torch.zeros(1000).long()])
    x = torch.ones(1001, WIDTH, dtype=torch.bfloat16)
    out = SequelConv(WIDTH, positional='none')(x, edge_index, edge_index[0])
    assert_close(out[0], x[0])
