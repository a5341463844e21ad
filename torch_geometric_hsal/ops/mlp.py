"""A small MLP over many candidates, whose hidden layer never leaves the registers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jit import bare_kernel, count_parts, run_parts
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
    return _CandidateMLP.apply(features, extra, bias, weight, out_weight)


class _CandidateMLP(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, extra: Tensor, *weights: Tensor) -> Tensor:
        ctx.save_for_backward(features, extra, *weights)
        out = extra.new_empty(extra.shape)
        args = (array(features), array(extra), *map(matrix, weights), array(out))
        parts = count_parts(out.numel(), GRAIN)
        run_parts(lambda part: _forward(*args, part, parts), parts)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        features, extra, *weights = ctx.saved_tensors
        grad_extra, grad_bias = (x.new_empty(x.shape) for x in (extra, weights[0]))
        args = (array(features), array(extra), *map(matrix, weights), array(grad))
        parts = count_parts(grad.numel(), GRAIN)

        def task(part: int, totals: list[Tensor]) -> None:
            grads = (array(grad_extra), *map(matrix, (grad_bias, *totals)))
            _backward(*args, *grads, part, parts)

        return None, grad_extra, grad_bias, *sum_parts(task, weights[1:], parts)


@bare_kernel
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
    out: np.ndarray,
    part: int,
    parts: int,
) -> None:
    of_extra, to_out = load(weight, features.shape[2]), load(out_weight, 0)
    for t in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        for k in range(out.shape[1]):
            hidden = (
                _project(features, t, k, weight)
                + extra[t, k] * of_extra
                + load(bias, t)
            )
            out[t, k] = dot(where_positive(hidden, hidden), to_out)


@bare_kernel
def _backward(
    features: np.ndarray,
    extra: np.ndarray,
    bias: Matrix,
    weight: Matrix,
    out_weight: Matrix,
    grad: np.ndarray,
    grad_extra: np.ndarray,
    grad_bias: Matrix,
    grad_weight: Matrix,
    grad_out_weight: Matrix,
    part: int,
    parts: int,
) -> None:
    last = features.shape[2]
    of_extra, to_out = load(weight, last), load(out_weight, 0)
    for t in range(len(grad) * part // parts, len(grad) * (part + 1) // parts):
        total = zero_row(bias)
        for k in range(grad.shape[1]):
            hidden = (
                _project(features, t, k, weight)
                + extra[t, k] * of_extra
                + load(bias, t)
            )
            add_to(grad_out_weight, 0, grad[t, k] * where_positive(hidden, hidden))
            grad_hidden = grad[t, k] * where_positive(hidden, to_out)
            total += grad_hidden
            grad_extra[t, k] = dot(grad_hidden, of_extra)
            add_to(grad_weight, last, extra[t, k] * grad_hidden)
            for f in range(last):
                add_to(grad_weight, f, features[t, k, f] * grad_hidden)
        store(grad_bias, t, total)
