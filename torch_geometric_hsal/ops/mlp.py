"""A one-layer MLP over many candidates, which stores no hidden activations."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .._jit import bare_kernel, inner_kernel
from .._threads import count_parts, run_parts
from .fallback import fused_or_plain
from .parts import GRAIN, sum_parts
from .simd import (
    Matrix,
    add_to,
    array,
    check_matrices,
    dot,
    load,
    matrix,
    only_lanes,
    positive_lanes,
    store,
    zero_row,
)

#: The kernels compute a strip of this many hidden channels for four rows at a time. The
#: eight vector sums then stay in registers, and hide the latency of a multiplication.
_STRIP = 32 if torch.backends.cpu.get_cpu_capability() == 'AVX512' else 16


def candidate_mlp(
    features: Tensor, extra: Tensor, bias: Tensor, weight: Tensor, out_weight: Tensor
) -> Tensor:
    """`relu(cat([features, extra]) @ weight + bias) @ out_weight`.

    Args:
        features: `[T, K, F]`. They are constants, and get no gradient.
        extra: `[T, K]`. One more feature, which does get a gradient.
        bias: `[T, H]`. The hidden layer's bias, for each target.
        weight: `[F + 1, H]`. The hidden layer's weights.
        out_weight: `[1, H]`. The output layer's weights.
    """
    (size, count, num_features), width = features.shape, bias.size(-1)
    shapes = [tuple(x.shape) for x in (extra, bias, weight, out_weight)]
    if shapes != [(size, count), (size, width), (num_features + 1, width), (1, width)]:
        raise ValueError(f'The shapes {shapes} do not fit {list(features.shape)}')
    check_matrices(bias, weight, out_weight)
    if not features.dtype == extra.dtype == bias.dtype:
        raise ValueError(
            f'Expected features in {bias.dtype}, got {features.dtype} and {extra.dtype}'
        )
    inputs = (features.detach(), extra, bias, weight, out_weight)
    return fused_or_plain(_CandidateMLP.apply, _plain_mlp, *inputs)


def _plain_mlp(
    features: Tensor, extra: Tensor, bias: Tensor, weight: Tensor, out_weight: Tensor
) -> Tensor:
    hidden = features @ weight[:-1] + extra.unsqueeze(2) * weight[-1]
    return (hidden + bias.unsqueeze(1)).relu() @ out_weight[0]


class _CandidateMLP(torch.autograd.Function):
    """Saves only the ReLU's mask for the backward pass, as one bit for each channel.

    Given the mask, the result is linear in `out_weight` and in the other weights. So
    the kernel computes the gradients for `out_weight = 1`, and all follow from those.
    """

    @staticmethod
    def forward(ctx: Any, features: Tensor, extra: Tensor, *weights: Tensor) -> Tensor:
        padded = [pad(x, (0, -x.size(1) % _STRIP)) for x in weights]
        out, slope = extra.new_zeros(extra.shape), extra.new_zeros(extra.shape)
        shape = (len(extra), padded[0].size(1) // _STRIP, extra.size(1))
        is_on = torch.empty(shape, dtype=torch.uint32)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(features, extra, is_on, slope, *weights)
        inputs: list[Any] = [array(features), array(extra), *map(_strips, padded)]
        outputs: list[Any] = [array(is_on), array(slope), array(out)]
        parts = count_parts(out.numel(), GRAIN)

        def task(part: int) -> None:
            own: list[Any] = [_scratch(extra), part, parts]
            _forward(*inputs, *outputs, *own)

        run_parts(task, parts)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 5
        features, extra, is_on, slope, bias, weight, out_weight = ctx.saved_tensors
        by_bias = bias.new_empty(len(bias), is_on.size(1) * _STRIP)
        inputs: list[Any] = [*map(array, (features, extra, is_on, grad))]
        inputs += [_strips(bias.new_ones(_STRIP)), _strips(by_bias)]
        parts = count_parts(grad.numel(), GRAIN)

        def task(part: int, totals: list[Tensor]) -> None:
            own: list[Any] = [_strips(totals[0]), _scratch(extra), part, parts]
            _backward(*inputs, *own)

        like = weight.new_empty(len(weight), by_bias.size(1))
        by_bias, by_weight = (
            x[:, : bias.size(1)] for x in (by_bias, *sum_parts(task, [like], parts))
        )
        by_out = (by_bias * bias).sum(dim=0) + (by_weight * weight).sum(dim=0)
        scaled = (by_bias * out_weight, by_weight * out_weight)
        return None, grad * slope, *scaled, by_out.view(1, -1)


def _scratch(extra: Tensor) -> Matrix:
    """A buffer for one strip of the hidden layer, for one target's candidates."""
    return _strips(extra.new_empty(extra.size(1), _STRIP))


def _strips(x: Tensor) -> Matrix:
    """Views a matrix as strips: of `n` in a row, strip `s` of row `r` is `rn + s`."""
    return matrix(x.reshape(-1, _STRIP))


@bare_kernel
def _forward(
    features: np.ndarray,
    extra: np.ndarray,
    bias: Matrix,
    weight: Matrix,
    out_weight: Matrix,
    is_on: np.ndarray,
    slope: np.ndarray,
    out: np.ndarray,
    hidden: Matrix,
    part: int,
    parts: int,
) -> None:
    """Adds the result to `out`, and its derivative by `extra` to `slope`."""
    size, count, last = features.shape
    n = len(out_weight[0])
    for t in range(size * part // parts, size * (part + 1) // parts):
        for s in range(n):
            _multiply(features[t], weight, s, n, hidden, load(bias, t * n + s))
            of_extra, to_out = load(weight, last * n + s), load(out_weight, s)
            for k in range(count):
                row = load(hidden, k) + extra[t, k] * of_extra
                is_on[t, s, k] = lanes = positive_lanes(row)
                out[t, k] += dot(only_lanes(lanes, row), to_out)
                slope[t, k] += dot(only_lanes(lanes, of_extra), to_out)


@bare_kernel
def _backward(
    features: np.ndarray,
    extra: np.ndarray,
    is_on: np.ndarray,
    grad: np.ndarray,
    ones: Matrix,
    grad_bias: Matrix,
    grad_weight: Matrix,
    grad_hidden: Matrix,
    part: int,
    parts: int,
) -> None:
    size, count, last = features.shape
    n = is_on.shape[1]
    for t in range(size * part // parts, size * (part + 1) // parts):
        for s in range(n):
            for_bias = for_extra = zero_row(ones)
            for k in range(count):
                row = only_lanes(is_on[t, s, k], grad[t, k] * load(ones, 0))
                store(grad_hidden, k, row)
                for_bias += row
                for_extra += extra[t, k] * row
            store(grad_bias, t * n + s, for_bias)
            add_to(grad_weight, last * n + s, for_extra)
            _add_outer_products(features[t], grad_hidden, grad_weight, s, n)


@inner_kernel
def _multiply(
    x: np.ndarray, weight: Matrix, s: int, n: int, out: Matrix, start: Any
) -> None:
    """Writes `start + x @ weight` for strip `s`."""
    last = len(x) - 1
    for i in range(0, len(x), 4):
        # Past the end, the last row is computed again.
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a = b = c = d = start
        for f in range(x.shape[1]):
            row = load(weight, f * n + s)
            a += x[np.uint64(i), f] * row
            b += x[np.uint64(j), f] * row
            c += x[np.uint64(k), f] * row
            d += x[np.uint64(m), f] * row
        store(out, i, a)
        store(out, j, b)
        store(out, k, c)
        store(out, m, d)


@inner_kernel
def _add_outer_products(
    x: np.ndarray, rows: Matrix, total: Matrix, s: int, n: int
) -> None:
    """Adds `x.T @ rows` to strip `s` of `total`."""
    last = x.shape[1] - 1
    for e in range(0, x.shape[1], 4):
        f, g, h = min(e + 1, last), min(e + 2, last), min(e + 3, last)
        a, b = load(total, e * n + s), load(total, f * n + s)
        c, d = load(total, g * n + s), load(total, h * n + s)
        for k in range(len(x)):
            row = load(rows, k)
            a += x[k, np.uint64(e)] * row
            b += x[k, np.uint64(f)] * row
            c += x[k, np.uint64(g)] * row
            d += x[k, np.uint64(h)] * row
        store(total, e * n + s, a)
        store(total, f * n + s, b)
        store(total, g * n + s, c)
        store(total, h * n + s, d)
