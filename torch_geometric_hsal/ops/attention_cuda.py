"""Launches the Triton kernels of `recency_attention`, never waiting for the device."""

from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from .._compat import assert_on_device
from . import attention_triton as kernels
from . import edge_order_triton as edge_order

# These sizes spill no registers on an H100, by its compiler's account.
SCAN = {'EDGES': 256, 'num_warps': 8}
RANKING = {'EDGES': 128, 'RIVALS': 8, 'num_warps': 4}
TABLES = {'NODES': 128, 'BLOCK': 32, 'num_warps': 8, 'num_stages': 1}
#: How many partial sums the gradient of the edge features' weights is spread over.
COPIES = 64


def tiling(width: int) -> dict[str, int]:
    """How the kernels with a program for each node walk its edges."""
    channels = next_power_of_2(width)
    # One warp sums a tile without barriers, and 16 values a thread fit in registers.
    num_warps = min(max(channels // 128, 1), 16)
    edges = min(max(16 * 32 * num_warps // channels, 1), 32)
    options = {'num_warps': num_warps, 'enable_fp_fusion': True}
    return {'CHANNELS': channels, 'EDGES': edges, **options}


def forward(inputs: tuple[Any, ...], outputs: tuple[Tensor, ...]) -> None:
    """Fills the operator's `outputs`. `ptr` must come as zeros, and `e_id` in order."""
    *matrices, edge_index, ordinal, keep, edge_attr, attr_weight, heads = inputs
    out, alpha, ptr, src, e_id = outputs
    if len(src) == 0:
        out.zero_()
        return
    z_src, z_dst, rank_key, _ = matrices = [x.contiguous() for x in matrices]
    features, edge_dim = _features([attr_weight, edge_attr], e_id)
    width = z_dst.size(1) // heads
    with torch.cuda.device_of(out):
        _sort_edges(edge_index, ordinal, len(z_src), ptr, src, _optional(e_id))
        kernels.forward[(len(z_dst), heads)](
            *(*matrices, features, ptr, src, _optional(keep), alpha, out),
            *(edge_dim, len(rank_key) - 1, heads, width),
            **tiling(width),
        )


def backward(
    grad_out: Tensor, saved: list[Tensor], attr: list[Tensor], to_edge_attr: bool
) -> list[Tensor]:
    """The gradients of the four matrices, and those of `attr` that are asked for."""
    *matrices, keep, out, alpha, ptr, src, e_id = saved
    inputs = (*matrices, *attr[: 1 + to_edge_attr])
    if len(src) == 0:
        return [x.new_zeros(x.shape) for x in inputs]
    z_src, z_dst, rank_key, _ = matrices = [x.contiguous() for x in matrices]
    features, edge_dim = _features(attr, e_id)
    grad_out = grad_out.contiguous()
    grad_src, *grad_ranks = (out.new_zeros(x.shape) for x in (z_src, *matrices[2:]))
    grad_dst, factors = out.new_empty(z_dst.shape), torch.empty_like(alpha)
    grad_weights = out.new_zeros(COPIES, *attr[0].shape) if attr else None
    grad_attr = out.new_zeros(attr[1].shape) if to_edge_attr else None
    num_dst, heads = len(z_dst), alpha.size(1) // 2
    num_ranks, width = len(rank_key), rank_key.size(1) // heads
    squares = (cdiv(num_ranks, TABLES['BLOCK']), heads * cdiv(width, TABLES['BLOCK']))
    with torch.cuda.device_of(out):
        kernels.backward[(num_dst, heads)](
            *(grad_out, out, *matrices, features, ptr, src, _optional(keep), alpha),
            *(grad_src, grad_dst, factors, grad_weights, grad_attr),
            *(COPIES, edge_dim, num_ranks - 1, heads, width),
            **tiling(width),
        )
        kernels.backward_ranks[(cdiv(num_dst, TABLES['NODES']), *squares)](
            *(grad_out, z_dst, ptr, factors, *grad_ranks),
            *(num_dst, num_ranks - 1, heads, width),
            **TABLES,
        )
    grads: list[Any] = [grad_src, grad_dst, *grad_ranks]
    if grad_weights is not None:
        grads += [grad_weights.sum(dim=0), grad_attr]
    return [grad.to(x.dtype) for grad, x in zip(grads, inputs)]


def _features(attr: list[Tensor], e_id: Tensor) -> tuple[Any, int]:
    """The edge features as the kernels take them, and how many an edge has."""
    if len(e_id) == 0:
        return None, 0
    attr_weight, edge_attr = (x.contiguous() for x in attr)
    return (attr_weight, edge_attr, e_id), len(attr_weight)


def _sort_edges(
    edge_index: Tensor,
    ordinal: Tensor,
    num_src: int,
    ptr: Tensor,
    src: Tensor,
    e_id: Tensor | None = None,
) -> None:
    """Fills `ptr`, and sorts `src` and any `e_id` by receiver, then latest first."""
    num_edges, num_dst = len(src), len(ptr) - 1
    message = "'edge_index' names a node that has no features"
    if num_src == 0 or num_dst == 0:  # The kernels put node 0 for a missing one.
        raise IndexError(message)
    senders, receivers, ordinal = (x.contiguous() for x in (*edge_index, ordinal))
    edges = (senders, receivers, ordinal)
    sizes = (num_edges, min(num_src, 2**31), num_dst)  # `src` has 32 bits.
    # Flags first: Triton compiles anew for each alignment, and here theirs is fixed.
    invalid, unsorted, degree = ptr.new_zeros(2 + num_dst).split([1, 1, num_dst])

    grid = (cdiv(num_edges, SCAN['EDGES']),)
    edge_order.count_edges[grid](*edges, src, degree, invalid, unsorted, *sizes, **SCAN)
    assert_on_device(invalid == 0, message)
    torch.cumsum(degree, 0, out=ptr[1:])

    grouped = ptr.new_empty(num_edges)
    edge_order.group_edges[grid](
        receivers, ptr, degree, unsorted, grouped, num_edges, num_dst, **SCAN
    )
    edge_order.rank_edges[(cdiv(num_edges, RANKING['EDGES']),)](
        *edges, ptr, unsorted, grouped, src, e_id, *sizes, **RANKING
    )


def _optional(x: Tensor) -> Tensor | None:
    return x.contiguous() if len(x) else None
