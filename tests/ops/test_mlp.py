import pytest
import torch
from checks import WIDTH, assert_same, leaf, threads
from torch.autograd import gradcheck

from torch_geometric_hsal.ops import candidate_mlp
from torch_geometric_hsal.ops.parts import GRAIN


def inputs(size, count, num_features, width=WIDTH, dtype=torch.double):
    torch.manual_seed(0)
    shapes = [(size, count), (size, width), (num_features + 1, width), (1, width)]
    features = torch.randn(size, count, num_features, dtype=dtype)
    return features, *(leaf(*shape, dtype=dtype) for shape in shapes)


def plain(features, extra, bias, weight, out_weight):
    hidden = torch.cat([features, extra.unsqueeze(2)], dim=2) @ weight
    return (hidden + bias.unsqueeze(1)).relu() @ out_weight[0]


@pytest.mark.parametrize(
    'shape', [(3, 5, 8), (3, 5, 7), (1, 1, 1), (2, 3, 0), (0, 4, 5), (2, 0, 5)]
)
def test_equals_the_plain_mlp(shape):
    args = inputs(*shape)
    assert_same(candidate_mlp(*args), plain(*args), args[1:])


def test_single_precision():
    args = inputs(5, 8, 52, width=32, dtype=torch.float)
    assert_same(candidate_mlp(*args), plain(*args), args[1:], tolerance=1e-4)


def test_threads():
    args = inputs(GRAIN // 4 + 1, 16, 3)
    with threads(3):
        assert_same(candidate_mlp(*args), plain(*args), args[1:])


def test_gradcheck():
    assert gradcheck(candidate_mlp, inputs(2, 3, 5))


def test_strided_inputs_and_gradients():
    features, *args = inputs(4, 3, 5)
    strided = [x.mT.contiguous().mT for x in (features, *args)]
    assert_same(candidate_mlp(*strided).sum(), plain(features, *args).sum(), args)


@pytest.mark.parametrize('wrong', range(5))
def test_shapes_are_checked(wrong):
    args = list(inputs(4, 3, 5))
    args[wrong] = args[wrong][:-1]
    with pytest.raises(ValueError, match='do not fit'):
        candidate_mlp(*args)


@pytest.mark.parametrize('wrong', range(5))
def test_dtypes_are_checked(wrong):
    args = list(inputs(4, 3, 5))
    args[wrong] = args[wrong].long()
    with pytest.raises(ValueError, match='float'):
        candidate_mlp(*args)
