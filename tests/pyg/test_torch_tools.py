"""torch's own tools give the plain path's result, or say what to do instead."""

import copy
import io

import pytest
import torch
from checks import WIDTH, leaf
from torch import func
from torch.autograd import forward_ad, grad
from torch.testing import assert_close

from torch_geometric_hsal import (
    HSALGNN,
    CandidateSampler,
    ContinuationHead,
    HSALConv,
    RecencyAttentionConv,
    SequelConv,
    leave_one_out,
)
from torch_geometric_hsal.data import Schema
from torch_geometric_hsal.ops import dropout, gather_dot, recency_attention

INTERACTS, REVERSE, SEQUEL_OF = Schema().edge_types


def layer_loss(data, fused):
    """A function of one vector, which feeds features, edge features and weights."""
    conv = HSALConv(2 * WIDTH, heads=2, edge_dim=2, positional='rotary', fused=fused)
    conv.double()
    weights = dict(conv.named_parameters())

    def loss(v):
        v = v.view(8, WIDTH).repeat(1, 2)
        attr = dict.fromkeys((INTERACTS, REVERSE), v[:, :2])
        args = ({'user': v[:3], 'item': v[3:]}, data.edge_index_dict, data.ordinal_dict)
        scaled = {name: x * v[0, 0] for name, x in weights.items()}
        out = func.functional_call(conv, scaled, (*args, attr))
        return out['user'].square().sum() + out['item'].square().sum()

    return loss


def shared_input_loss(data, fused):
    """The same tensor is senders and receivers, so the kernel gets it twice."""
    conv = RecencyAttentionConv(WIDTH, WIDTH, project=False, fused=fused).double()
    edges = data[INTERACTS].edge_index, data[INTERACTS].ordinal
    return lambda v: conv(v.view(8, WIDTH), *edges).square().sum()


def head_loss(data, fused):
    graph, targets = leave_one_out(data).train
    sampler = CandidateSampler(graph, 4, num_negatives=4)
    found, negatives = sampler.propose(targets), sampler.negatives(targets)
    pool = sampler.catalogue(targets)
    head = ContinuationHead(WIDTH, WIDTH, fused=fused).double()
    torch.nn.init.normal_(head.gate.weight)

    def loss(v):
        query, table = v.view(8, WIDTH)[: len(targets)], v.view(8, WIDTH)[3:]
        scores = head(query, table, found, pool).masked_fill(pool.blocked, 0)
        return head.loss(query, table, found, negatives, targets.item) + scores.sum()

    return loss


def gradient(f, v, create_graph=False):
    return grad(f(v), v, create_graph=create_graph)[0]


def by_dual_numbers(f, v, direction):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(v, direction))).tangent


@pytest.mark.parametrize('fused', [False, True])
@pytest.mark.parametrize('make', [layer_loss, shared_input_loss, head_loss])
def test_every_kind_of_derivative(data, make, fused):
    torch.manual_seed(0)
    plain = make(data, fused=False)
    torch.manual_seed(0)
    f, v, direction = make(data, fused), leaf(8 * WIDTH), leaf(8 * WIDTH).detach()
    first = gradient(plain, v)
    ahead, behind = (gradient(plain, v + step * direction) for step in (1e-6, -1e-6))
    second = (ahead - behind) / 2e-6
    assert first.any() and second.any()

    assert_close(gradient(f, v), first)
    assert_close(func.grad(f)(v), first)
    assert_close(func.jvp(f, (v,), (direction,))[1], first @ direction)
    assert_close(by_dual_numbers(f, v, direction), first @ direction)

    again = gradient(f, v, create_graph=True)
    assert_close(again, first)
    for product in (
        grad(again, v, direction)[0],
        func.jvp(func.grad(f), (v,), (direction,))[1],
    ):
        assert_close(product, second, atol=1e-5, rtol=1e-5)

    pair, factors = torch.stack([v, direction]), torch.tensor([1.0, 2.0]).double()
    assert_close(func.vmap(f)(pair), torch.stack([plain(v), plain(direction)]))
    out = f(v)
    for rows in (
        grad(out, v, factors, retain_graph=True, is_grads_batched=True)[0],
        func.vmap(lambda factor: grad(out, v, factor)[0])(factors),
    ):
        assert_close(rows, factors.outer(first))


def test_the_operators_on_their_own():
    x, direction = leaf(3, WIDTH), leaf(3, WIDTH).detach()
    index = torch.tensor([[1, 2], [0, 0]])

    def f(x):
        attended = recency_attention(x, x, x, x, index, index[0])
        return attended.square().sum() + gather_dot(x[:2], x, index - 1).sum()

    expected = (gradient(f, x) * direction).sum()
    assert_close(func.jvp(f, (x,), (direction,))[1], expected)


def test_dropout_under_transforms():
    x = leaf(50)
    torch.manual_seed(0)
    expected = gradient(lambda x: dropout(x, 0.3).sum(), x)
    torch.manual_seed(0)
    assert_close(func.grad(lambda x: dropout(x, 0.3).sum())(x), expected)
    rows = func.vmap(dropout, (0, None), randomness='different')(x.expand(2, -1), 0.3)
    assert not rows[0].equal(rows[1])


def test_the_result_can_be_changed_in_place():
    x, index = leaf(3, WIDTH), torch.tensor([[1, 2], [0, 0]])
    expected = gradient(lambda x: gather_dot(x[:2], x, index).sum(), x)
    doubled = gradient(lambda x: gather_dot(x[:2], x, index).mul_(2).sum(), x)
    assert_close(doubled, 2 * expected)


def relation_inputs(size):
    edge_index = torch.randint(size, (2, 3 * size))
    return torch.randn(size, WIDTH), edge_index, torch.randperm(3 * size)


def graph_inputs(size):
    x, edge_index, ordinal = relation_inputs(size)
    x_dict = {'user': x, 'item': torch.randn(size + 2, WIDTH)}
    edge_dicts = (
        {t: value.clone() for t in Schema().edge_types}
        for value in (edge_index, ordinal, torch.randn(3 * size, 2))
    )
    return x_dict, *edge_dicts


def network_inputs(size):
    return graph_inputs(size)[:3]


def all_dynamic(inputs):
    """Every number of nodes or edges may vary."""
    if isinstance(inputs, dict):
        return {key: all_dynamic(value) for key, value in inputs.items()}
    if isinstance(inputs, tuple):
        return tuple(map(all_dynamic, inputs))
    dim = 0 if inputs.is_floating_point() else inputs.dim() - 1
    return {dim: torch.export.Dim.AUTO}


RELATIONS = [
    (lambda: RecencyAttentionConv(WIDTH, WIDTH, heads=2), relation_inputs),
    (lambda: SequelConv(WIDTH), relation_inputs),
]
LAYER = (lambda: HSALConv(WIDTH, edge_dim=2, positional='rotary'), graph_inputs)
NETWORK = (lambda: HSALGNN(1, 1, WIDTH, 1, residual=True), network_inputs)


def plain_copy(module):
    module = copy.deepcopy(module)
    for part in module.modules():
        part.fused = False
    return module


@pytest.mark.parametrize(('make', 'inputs'), [*RELATIONS, LAYER, NETWORK])
def test_one_exported_program_serves_all_sizes(make, inputs):
    module, args = make().eval(), inputs(5)
    program = torch.export.export(
        module, args, dynamic_shapes=all_dynamic(args), strict=False
    )
    assert 'torch.ops.hsal' not in program.graph_module.code
    args = inputs(9)
    assert_close(program.module()(*args), plain_copy(module)(*args))


def test_the_head_can_be_exported(data):
    graph, targets = leave_one_out(data).test
    sampler, head = CandidateSampler(graph, 4), ContinuationHead(WIDTH)

    def inputs(targets):
        query, table = torch.randn(len(targets), WIDTH), torch.randn(5, WIDTH)
        return query, table, sampler.propose(targets), sampler.catalogue(targets)

    args, shapes = inputs(targets), torch.export.ShapesCollection()
    query, _, found, pool = args
    for x in (query, *found, pool.blocked, pool.step, pool.trend):
        shapes[x] = {0: torch.export.Dim.AUTO}
    program = torch.export.export(head, args, dynamic_shapes=shapes)
    args = inputs(targets[torch.tensor([1, 0, 0, 1])])
    assert_close(program.module()(*args), plain_copy(head)(*args))


@pytest.mark.filterwarnings('ignore::torch.jit.TracerWarning')
@pytest.mark.filterwarnings('ignore::DeprecationWarning')
@pytest.mark.parametrize(('make', 'inputs'), RELATIONS)
def test_a_traced_relation_serves_all_sizes(make, inputs):
    conv = make()
    torch.jit.save(torch.jit.trace(conv, inputs(5)), file := io.BytesIO())
    file.seek(0)
    args = inputs(9)
    assert_close(torch.jit.load(file)(*args), plain_copy(conv)(*args))


@pytest.mark.filterwarnings('ignore::DeprecationWarning')
@pytest.mark.parametrize(
    'make', [*(x[0] for x in (*RELATIONS, LAYER, NETWORK)), lambda: ContinuationHead(2)]
)
def test_torchscript_points_to_export(make):
    with pytest.raises(NotImplementedError, match=r'torch\.export'):
        torch.jit.script(make())
