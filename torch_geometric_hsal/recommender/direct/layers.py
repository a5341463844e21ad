"""torch's `Linear` and `LayerNorm` on arrays, at little cost a call."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._jit import bare_kernel, count_parts, run_parts
from ...ops.simd import dot, load, store, width_tag, zero_row

#: Rows are read so many numbers at a time.
LANES = 8
_AS_LANES, _ONES = width_tag(LANES), np.ones(LANES, np.float32)
#: Products are made for so many rows of a weight at a time.
_STRIP = 64
_AS_STRIP = width_tag(_STRIP)
#: Only then do four strips fit the registers. torch's BLAS leaves them idle on AMD.
HAS_WIDE_REGISTERS = torch.backends.cpu.get_cpu_capability() == 'AVX512'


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
    out = np.empty((len(x), len(weight)), x.dtype)
    is_single = x.dtype == np.float32
    if is_single and len(x) < 4 and x.shape[1] % LANES == 0:
        _multiply_few(x, weight, out)
        return out
    if is_single and len(x) >= 4 and len(weight) >= _STRIP and HAS_WIDE_REGISTERS:
        parts = count_parts(out.size, grain=2**16, per_thread=1)
        spare = np.empty((parts, x.shape[1], _STRIP), np.float32)
        run_parts(lambda k: _multiply(x, weight, out, spare[k], k, parts), parts)
        return out
    # With `out`, autocast leaves the precision alone.
    torch.mm(
        torch.from_numpy(x), torch.from_numpy(weight).t(), out=torch.from_numpy(out)
    )
    return out


@bare_kernel
def _multiply_few(x: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    rows, weights, count = (x, _AS_LANES), (weight, _AS_LANES), x.shape[1] // LANES
    ones = load((_ONES, _AS_LANES), 0)
    for i in range(len(x)):
        for j in range(len(weight)):
            total = zero_row(rows)
            for k in range(count):
                total += load(rows, i * count + k) * load(weights, j * count + k)
            out[i, j] = dot(total, ones)


@bare_kernel
def _multiply(
    x: np.ndarray,
    weight: np.ndarray,
    out: np.ndarray,
    turned: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """A strip by four rows at a time. At the ends, some are computed twice."""
    columns, last = (turned, _AS_STRIP), len(x) - 1
    count = (len(weight) + _STRIP - 1) // _STRIP
    for strip in range(count * part // parts, count * (part + 1) // parts):
        first = min(strip * _STRIP, len(weight) - _STRIP)
        for lane in range(_STRIP):
            for channel in range(x.shape[1]):
                turned[channel, lane] = weight[np.uint64(first + lane), channel]
        for i in range(0, len(x), 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a = b = c = d = zero_row(columns)
            for channel in range(x.shape[1]):
                column = load(columns, channel)
                a += x[np.uint64(i), channel] * column
                b += x[np.uint64(j), channel] * column
                c += x[np.uint64(k), channel] * column
                d += x[np.uint64(m), channel] * column
            store((out[i, first:], _AS_STRIP), 0, a)
            store((out[j, first:], _AS_STRIP), 0, b)
            store((out[k, first:], _AS_STRIP), 0, c)
            store((out[m, first:], _AS_STRIP), 0, d)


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
