"""A sum over edges of gated messages, with no edges x channels tensor."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jit import kernel
from .fallback import fused_or_plain
from .simd import Matrix, add_to, array, check_matrices, load, matrix


def gated_sum(
    x: Tensor,
    table: Tensor,
    code: Tensor,
    weight: Tensor,
    edge_index: Tensor,
    num_nodes: int,
) -> Tensor:
    """Sums `x[j] * edge_gates(...)[e]` over the edges `e = (j, i)` into each node `i`.

    Args:
        x: `[N, C]`. The senders' features.
        table: `[R, C]`. The gates.
        code: `[K, E]`. Each edge's `K` rows of the table.
        weight: `[E]`. Constants, which get no gradient.
        edge_index: `[2, E]`.
        num_nodes: The number of receivers.
    """
    check_matrices(x, table)
    if not edge_index.shape[1:] == code.shape[1:] == weight.shape:
        raise ValueError('Expected codes and a weight for each edge')

    def fused(*inputs: Tensor) -> Tensor:
        return _GatedSum.apply(*inputs, num_nodes)

    def plain(
        x: Tensor, table: Tensor, code: Tensor, weight: Tensor, src: Tensor, dst: Tensor
    ) -> Tensor:
        messages = x.index_select(0, src) * edge_gates(table, code, weight)
        return x.new_zeros(num_nodes, x.size(1)).index_add(0, dst, messages)

    edges = (code.long(), weight.detach().to(x.dtype), *edge_index.long())
    return fused_or_plain(fused, plain, x, table, *edges)


def edge_gates(table: Tensor, code: Tensor, weight: Tensor) -> Tensor:
    """`[E, C]`: each edge's weight times the product of its rows of the table."""
    gates = weight.view(-1, 1).to(table.dtype).expand(-1, table.size(1))
    for row in code:
        gates = gates * table.index_select(0, row)
    return gates


class _GatedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, table: Tensor, *rest: Any) -> Tensor:
        *edges, num_nodes = rest
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, table, *edges)
        out = x.new_zeros(num_nodes, x.size(1))
        args: list[Any] = [matrix(x), matrix(table), *map(array, edges), matrix(out)]
        _forward(*args)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 7
        x, table, *edges = ctx.saved_tensors
        grads = x.new_zeros(x.shape), table.new_zeros(table.shape)
        args: list[Any] = [matrix(x), matrix(table), *map(array, edges), matrix(grad)]
        _backward(*args, *map(matrix, grads))
        return *grads, *(None,) * 5


@kernel
def _forward(
    x: Matrix,
    table: Matrix,
    code: np.ndarray,
    weight: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    out: Matrix,
) -> None:
    for e in range(len(src)):
        if not (0 <= src[e] < len(x[0]) and 0 <= dst[e] < len(out[0])):
            raise IndexError("'edge_index' names a node that has no features")
        message = weight[e] * load(x, src[e])
        for k in range(len(code)):
            if not 0 <= code[k, e] < len(table[0]):
                raise IndexError('A code has no row in the table')
            message = message * load(table, code[k, e])
        add_to(out, dst[e], message)


@kernel
def _backward(
    x: Matrix,
    table: Matrix,
    code: np.ndarray,
    weight: np.ndarray,
    src: np.ndarray,
    dst: np.ndarray,
    grad: Matrix,
    grad_x: Matrix,
    grad_table: Matrix,
) -> None:
    """Each factor's gradient is the product of all the others."""
    for e in range(len(src)):
        # The product of the gradient, the weight and the gates before the k-th.
        before = weight[e] * load(grad, dst[e])
        for k in range(len(code)):
            others = before * load(x, src[e])
            for later in range(k + 1, len(code)):
                others = others * load(table, code[later, e])
            add_to(grad_table, code[k, e], others)
            before = before * load(table, code[k, e])
        add_to(grad_x, src[e], before)
