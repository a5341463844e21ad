"""torch's `Linear` and `LayerNorm` on arrays, at little cost a call."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._jit import bare_kernel
from ...ops.simd import dot, load, store, width_tag, zero_row

#: Rows are read so many numbers at a time.
LANES = 8
_AS_LANES, _ONES = width_tag(LANES), np.ones(LANES, np.float32)
#: From so many multiplications on, BLAS makes up for the cost of calling it.
_BLAS_FROM = 2**21


class Linear(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, module: Any) -> 'Linear':
        weight = module.weight.numpy(force=True)
        if module.bias is None:
            return cls(weight, np.zeros(len(weight), np.float32))
        return cls(weight, module.bias.numpy(force=True))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = times_transposed(x, self.weight)
        out += self.bias
        return out


class LayerNorm(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray
    eps: float

    @classmethod
    def of(cls, module: Any) -> 'LayerNorm':
        return cls(*Linear.of(module), module.eps)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = np.empty(x.shape, np.float32)
        _normalize(x, *self, out)
        return out


def times_transposed(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`x @ weight.T` of contiguous matrices. NumPy's would ignore torch's threads."""
    is_small = len(x) * weight.size < _BLAS_FROM
    if is_small and x.shape[1] % LANES == 0 and x.dtype == np.float32:
        out = np.empty((len(x), len(weight)), np.float32)
        _multiply(x, weight, out)
        return out
    out = np.empty((len(x), len(weight)), x.dtype)
    # With `out`, autocast leaves the precision alone.
    torch.mm(
        torch.from_numpy(x), torch.from_numpy(weight).t(), out=torch.from_numpy(out)
    )
    return out


@bare_kernel
def _multiply(x: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """Two rows by four at a time, in registers. The last one repeats to fill those."""
    rows, weights, count = (x, _AS_LANES), (weight, _AS_LANES), x.shape[1] // LANES
    ones, last = load((_ONES, _AS_LANES), 0), len(weight) - 1
    for j0 in range(0, len(weight), 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
        for a in range(0, len(x), 2):
            b = min(a + 1, len(x) - 1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = zero_row(rows)
            for k in range(count):
                x_a, x_b = load(rows, a * count + k), load(rows, b * count + k)
                w0, w1 = load(weights, j0 * count + k), load(weights, j1 * count + k)
                w2, w3 = load(weights, j2 * count + k), load(weights, j3 * count + k)
                a0, a1, b0, b1 = (
                    a0 + x_a * w0,
                    a1 + x_a * w1,
                    b0 + x_b * w0,
                    b1 + x_b * w1,
                )
                a2, a3, b2, b3 = (
                    a2 + x_a * w2,
                    a3 + x_a * w3,
                    b2 + x_b * w2,
                    b3 + x_b * w3,
                )
            out[a, j0], out[a, j1] = dot(a0, ones), dot(a1, ones)
            out[a, j2], out[a, j3] = dot(a2, ones), dot(a3, ones)
            out[b, j0], out[b, j1] = dot(b0, ones), dot(b1, ones)
            out[b, j2], out[b, j3] = dot(b2, ones), dot(b3, ones)


@bare_kernel
def _normalize(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray, eps: float, out: np.ndarray
) -> None:
    rows, outs, count = (x, _AS_LANES), (out, _AS_LANES), x.shape[1] // LANES
    ones, share = load((_ONES, _AS_LANES), 0), np.float32(1 / x.shape[1])
    for row in range(len(x)):
        first, total, squares = row * count, zero_row(rows), zero_row(rows)
        for k in range(count):
            total += load(rows, first + k)
        shift = -share * dot(total, ones) * ones
        for k in range(count):
            centred = load(rows, first + k) + shift
            squares += centred * centred
        scale = np.float32(1 / math.sqrt(share * dot(squares, ones) + eps))
        for k in range(count):
            normed = scale * (load(rows, first + k) + shift)
            normed = normed * load((weight, _AS_LANES), k) + load((bias, _AS_LANES), k)
            store(outs, first + k, normed)
