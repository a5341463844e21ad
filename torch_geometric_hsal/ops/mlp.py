"""A small MLP over many candidates, in one pass each way."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jit import bare_kernel, count_parts, inner_kernel, run_parts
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
    store,
    where_positive,
    zero_row,
)


def candidate_mlp(
    features: Tensor, extra: Tensor, bias: Tensor, weight: Tensor, out_weight: Tensor
) -> Tensor:
    """`relu(cat([features, extra]) @ weight + bias) @ out_weight`.

    Args:
        features: `[T, K, F]`. They are constants, and get no gradient.
        extra: `[T, K]`. One more feature, which gets one.
        bias: `[T, H]`.
        weight: `[F + 1, H]`.
        out_weight: `[1, H]`.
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
    @staticmethod
    def forward(ctx: Any, features: Tensor, extra: Tensor, *weights: Tensor) -> Tensor:
        out = extra.new_empty(extra.shape)
        hidden = extra.new_empty(extra.numel(), weights[0].size(1))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(features, extra, hidden, *weights[1:])
        bias, weight, out_weight = map(matrix, weights)
        inputs = (array(features), array(extra), bias, weight, out_weight)
        outputs = (matrix(hidden), array(out))
        parts = count_parts(out.numel(), GRAIN)
        run_parts(lambda part: _forward(*inputs, *outputs, part, parts), parts)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 5
        features, extra, hidden, *weights = ctx.saved_tensors
        grad_extra = extra.new_empty(extra.shape)
        grad_bias = extra.new_empty(len(extra), hidden.size(1))
        weight, out_weight = map(matrix, weights)
        inputs = (array(features), array(extra), matrix(hidden), weight, out_weight)
        grads = (array(grad), array(grad_extra), matrix(grad_bias))
        parts = count_parts(grad.numel(), GRAIN)

        def task(part: int, totals: list[Tensor]) -> None:
            spare = extra.new_empty(extra.size(1), hidden.size(1))
            own = (matrix(totals[0]), matrix(totals[1]), matrix(spare))
            _backward(*inputs, *grads, *own, part, parts)

        return None, grad_extra, grad_bias, *sum_parts(task, weights, parts)


@inner_kernel
def _project(features: np.ndarray, t: int, k: int, weight: Matrix) -> Any:
    # Four sums, so that no multiplication waits for the one before.
    a = b = c = d = zero_row(weight)
    whole = features.shape[2] // 4 * 4
    for f in range(0, whole, 4):
        a += features[t, k, f] * load(weight, f)
        b += features[t, k, f + 1] * load(weight, f + 1)
        c += features[t, k, f + 2] * load(weight, f + 2)
        d += features[t, k, f + 3] * load(weight, f + 3)
    for f in range(whole, features.shape[2]):
        a += features[t, k, f] * load(weight, f)
    return (a + b) + (c + d)


@bare_kernel
def _forward(
    features: np.ndarray,
    extra: np.ndarray,
    bias: Matrix,
    weight: Matrix,
    out_weight: Matrix,
    hidden: Matrix,
    out: np.ndarray,
    part: int,
    parts: int,
) -> None:
    size, count, last = features.shape
    of_extra, to_out = load(weight, last), load(out_weight, 0)
    for t in range(size * part // parts, size * (part + 1) // parts):
        for k in range(count):
            row = _project(features, t, k, weight) + load(bias, t)
            row += extra[t, k] * of_extra
            row = where_positive(row, row)
            store(hidden, t * count + k, row)
            out[t, k] = dot(row, to_out)


@bare_kernel
def _backward(
    features: np.ndarray,
    extra: np.ndarray,
    hidden: Matrix,
    weight: Matrix,
    out_weight: Matrix,
    grad: np.ndarray,
    grad_extra: np.ndarray,
    grad_bias: Matrix,
    grad_weight: Matrix,
    grad_out_weight: Matrix,
    grad_hidden: Matrix,
    part: int,
    parts: int,
) -> None:
    size, count, last = features.shape
    of_extra, to_out = load(weight, last), load(out_weight, 0)
    for t in range(size * part // parts, size * (part + 1) // parts):
        for_bias = for_extra = for_out = zero_row(hidden)
        for k in range(count):
            row = load(hidden, t * count + k)
            for_out += grad[t, k] * row
            row = grad[t, k] * where_positive(row, to_out)
            store(grad_hidden, k, row)
            grad_extra[t, k] = dot(row, of_extra)
            for_bias += row
            for_extra += extra[t, k] * row
        store(grad_bias, t, for_bias)
        add_to(grad_weight, last, for_extra)
        add_to(grad_out_weight, 0, for_out)
        _add_outer_products(features[t], grad_hidden, grad_weight)


@inner_kernel
def _add_outer_products(features: np.ndarray, rows: Matrix, total: Matrix) -> None:
    """`total += features.T @ rows`, four rows of `total` at a time."""
    count, num_features = features.shape
    whole = num_features // 4 * 4
    for f in range(0, whole, 4):
        a = b = c = d = zero_row(rows)
        for k in range(count):
            row = load(rows, k)
            a += features[k, f] * row
            b += features[k, f + 1] * row
            c += features[k, f + 2] * row
            d += features[k, f + 3] * row
        add_to(total, f, a)
        add_to(total, f + 1, b)
        add_to(total, f + 2, c)
        add_to(total, f + 3, d)
    for f in range(whole, num_features):
        for k in range(count):
            add_to(total, f, features[k, f] * load(rows, k))
