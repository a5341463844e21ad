"""Products of gathered rows, without an `[edges, channels]` tensor."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jit import kernel
from .._threads import count_parts, run_parts
from .fallback import fused_or_plain
from .parts import GRAIN, count_summed_parts, sum_parts
from .simd import (
    Matrix,
    add_to,
    array,
    check_matrices,
    dot,
    load,
    matrix,
    store,
    zero_row,
)


def gather_dot(query: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """`out[t, k] = query[t] @ table[index[t, k]]`, or 0 where the index is negative.

    Args:
        query: `[T, d]`.
        table: `[N, d]`.
        index: `[T, K]`. Rows of the table, padded with -1.
    """
    check_matrices(query, table)
    if index.shape[:-1] != (len(query),):
        raise ValueError(f'Expected an index of [{len(query)}, K], got {index.shape}')
    inputs = (query, table, index.long())
    return fused_or_plain(_GatherDot.apply, plain_gather_dot, *inputs)


def plain_gather_dot(query: Tensor, table: Tensor, index: Tensor) -> Tensor:
    """`gather_dot` in plain torch."""
    # On a GPU, atomic additions to one row run serially, even those of zeros. So the
    # padding, which may be most of the index, is spread over all rows.
    is_padding = index < 0
    spread = torch.arange(index.numel(), device=index.device) % table.size(0)
    row = torch.where(is_padding.flatten(), spread, index.flatten())
    rows = table.index_select(0, row).view(*index.shape, table.size(1))
    return (rows * query.unsqueeze(1)).sum(dim=2).masked_fill(is_padding, 0)


def scatter_product(
    x: Tensor, table: Tensor, code: Tensor, edge_index: Tensor, num_nodes: int
) -> Tensor:
    """Sums `x[j] * table[code[e]]` over the edges `e = (j, i)` into each node `i`.

    Args:
        x: `[S, d]`. The senders' features.
        table: `[C, d]`. A constant, which gets no gradient.
        code: `[E]`. Each edge's row of the table.
        edge_index: `[2, E]`.
        num_nodes: The number of receivers.
    """
    check_matrices(x, table)
    if edge_index.shape != (2, len(code)):
        raise ValueError(f'Expected edges of [2, {len(code)}], got {edge_index.shape}')

    def fused(*inputs: Tensor) -> Tensor:
        return _ScatterProduct.apply(*inputs, num_nodes)

    def plain(
        x: Tensor, table: Tensor, code: Tensor, src: Tensor, dst: Tensor
    ) -> Tensor:
        products = x.index_select(0, src) * table[code]
        return x.new_zeros(num_nodes, x.size(1)).index_add(0, dst, products)

    return fused_or_plain(fused, plain, x, table.detach(), code, *edge_index.long())


class _GatherDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, table: Tensor, index: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(query, table, index)
        out = query.new_empty(index.shape)
        args = (matrix(query), matrix(table), array(index), array(out))
        parts = count_parts(index.numel(), GRAIN)
        run_parts(lambda part: _gather_dot(*args, part, parts), parts)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 3
        query, table, index = ctx.saved_tensors
        grad_query = query.new_empty(query.shape)
        args = (matrix(query), matrix(table), array(index), array(grad))
        parts = count_summed_parts(index.numel(), len(table))

        def task(part: int, totals: list[Tensor]) -> None:
            _gather_dot_grad(*args, matrix(grad_query), matrix(totals[0]), part, parts)

        return grad_query, sum_parts(task, [table], parts)[0], None


class _ScatterProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        table: Tensor,
        code: Tensor,
        src: Tensor,
        dst: Tensor,
        num_nodes: int,
    ) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(table, code, dst, src)
        ctx.num_src = len(x)
        out = x.new_zeros(num_nodes, x.size(1))
        edges = (array(code), array(src), array(dst))
        args = (matrix(x), matrix(table), *edges, matrix(out))
        parts = count_parts(len(code), GRAIN, per_thread=1)
        run_parts(lambda part: _scatter_product(*args, part, parts), parts)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 6
        # The gradient is the same sum along the reversed edges.
        grad_x = _ScatterProduct.apply(grad, *ctx.saved_tensors, ctx.num_src)
        return grad_x, None, None, None, None, None


@kernel
def _gather_dot(
    query: Matrix,
    table: Matrix,
    index: np.ndarray,
    out: np.ndarray,
    part: int,
    parts: int,
) -> None:
    for t in range(len(index) * part // parts, len(index) * (part + 1) // parts):
        q = load(query, t)
        for k in range(index.shape[1]):
            row = index[t, k]
            if row >= len(table[0]):
                raise IndexError('A candidate has no row in the item table')
            out[t, k] = dot(q, load(table, row)) if row >= 0 else 0


@kernel
def _gather_dot_grad(
    query: Matrix,
    table: Matrix,
    index: np.ndarray,
    grad: np.ndarray,
    grad_query: Matrix,
    grad_table: Matrix,
    part: int,
    parts: int,
) -> None:
    for t in range(len(index) * part // parts, len(index) * (part + 1) // parts):
        q, total = load(query, t), zero_row(query)
        for k in range(index.shape[1]):
            row = index[t, k]
            if row >= 0:
                total += grad[t, k] * load(table, row)
                add_to(grad_table, row, grad[t, k] * q)
        store(grad_query, t, total)


@kernel
def _scatter_product(
    x: Matrix,
    table: Matrix,
    code: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    out: Matrix,
    part: int,
    parts: int,
) -> None:
    for e in range(len(code)):
        if not (0 <= src[e] < len(x[0]) and 0 <= dst[e] < len(out[0])):
            raise IndexError("'edge_index' names a node that has no features")
        if not 0 <= code[e] < len(table[0]):
            raise IndexError('A code has no row in the table')
        if (dst[e] >> 8) % parts == part:  # Each block of 256 rows has one writer.
            add_to(out, dst[e], load(x, src[e]) * load(table, code[e]))
