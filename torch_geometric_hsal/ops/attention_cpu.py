"""Launches the numba kernels of `recency_attention`, on several threads."""

from typing import Any

import numpy as np
from torch import Tensor

from .._jit import count_parts, run_parts
from . import attention_numba as kernels
from .attention_plain import latest_first
from .parts import GRAIN, count_summed_parts, sum_parts
from .simd import Matrix, array, matrix


def forward(inputs: tuple[Any, ...], outputs: tuple[Tensor, ...]) -> None:
    """Fills the operator's `outputs`. `ptr` must come as zeros, and `e_id` in order."""
    *matrices, edge_index, edge_ordinal, keep, edge_attr, attr_weight, heads = inputs
    out, alpha, ptr, src, e_id = outputs
    edges = (array(edge_index[0]), array(edge_index[1]), array(edge_ordinal))
    if kernels.count_edges(*edges, len(matrices[0]), array(ptr)):
        src.copy_(edge_index[0])
    else:
        order = latest_first(edge_index[1], edge_ordinal)
        src.copy_(edge_index[0, order])
        if edge_attr is not None:
            e_id.copy_(order)

    width = matrices[0].size(1) // heads
    z_src, z_dst, rank_key, rank_value = (_rows(x, width) for x in matrices)
    weights = array(alpha)
    shared: tuple[Any, ...] = (
        None if edge_attr is None else _features(attr_weight, edge_attr, e_id, width),
        *(array(ptr), array(src), weights, tuple(range(heads))),
    )
    to_sum = (z_src, rank_value, _rows(out, width), array(keep))
    num_parts = count_parts(len(src), GRAIN)
    cuts = _cut_evenly(ptr, num_parts)
    borders = array(ptr)[cuts]

    def task(part: int) -> None:
        nodes, own = cuts[part : part + 2], weights[borders[part] : borders[part + 1]]
        kernels.write_logits(z_src, z_dst, rank_key, *shared, *nodes)
        np.exp(own, out=own)  # Vectorised, which it would not be in a kernel.
        kernels.aggregate(*to_sum, *shared, *nodes)

    run_parts(task, num_parts)


def backward(
    grad_out: Tensor, saved: list[Tensor], attr: list[Tensor], to_edge_attr: bool
) -> list[Tensor]:
    """The gradients of the four matrices, and those of `attr` that are asked for."""
    z_src, z_dst, rank_key, rank_value, keep, out, alpha, ptr, src, e_id = saved
    heads = alpha.size(1) // 2
    width = z_src.size(1) // heads
    args: tuple[Any, ...] = (
        *(_rows(x, width) for x in (grad_out, out, *saved[:4])),
        _features(attr[0], attr[1], e_id, width) if attr else None,
        *map(array, (ptr, src, keep, alpha)),
    )
    grad_dst = z_dst.new_empty(z_dst.shape)
    grad_attr = [attr[1].new_zeros(attr[1].shape)] if to_edge_attr else []
    num_parts = count_summed_parts(len(src), len(z_src))
    cuts = _cut_evenly(ptr, num_parts)

    def task(part: int, totals: list[Tensor]) -> None:
        grads: list[Any] = [
            _rows(x, width) for x in (totals[0], grad_dst, *totals[1:3])
        ]
        grads.append(_rows(totals[3], width) if attr else None)
        grads.append(array(grad_attr[0]) if grad_attr else None)
        share: tuple[Any, ...] = (tuple(range(heads)), *cuts[part : part + 2])
        kernels.backward(*args, *grads, *share)

    shared = (z_src, rank_key, rank_value, *attr[:1])
    grad_src, *grad_tables = sum_parts(task, shared, num_parts)
    return [grad_src, grad_dst, *grad_tables, *grad_attr]


def _rows(x: Tensor, width: int) -> Matrix:
    """A matrix whose rows are cut into rows of one head's `width`."""
    return matrix(x.unflatten(1, (x.size(1) // width, width)))


def _features(
    attr_weight: Tensor, edge_attr: Tensor, e_id: Tensor, width: int
) -> kernels.Features:
    return _rows(attr_weight, width), array(edge_attr), array(e_id)


def _cut_evenly(ptr: Tensor, num_parts: int) -> list[int]:
    """Cuts the nodes into stretches with about as many edges each."""
    share = np.arange(num_parts) * int(ptr[-1]) // num_parts
    return [*np.searchsorted(array(ptr), share).tolist(), len(ptr) - 1]
