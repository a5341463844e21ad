"""Launches the Triton kernels of `recency_attention`, never waiting for the device."""

from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from .._compat import assert_on_device
from . import attention_triton as kernels
from .attention_plain import latest_first

# These sizes spill no registers on an H100, by its compiler's account.
TABLES = {'NODES': 128, 'BLOCK': 32, 'num_warps': 8, 'num_stages': 1}
#: The gradient of `attr_weight` is summed in this many copies, to reduce contention.
COPIES = 64


def tiling(width: int) -> dict[str, int]:
    """The tile size and launch options of the kernels that run once for each node."""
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
        order = _sort_edges(edge_index, ordinal, len(z_src), ptr)
        src.copy_(edge_index[0, order])
        if edge_attr is not None:
            e_id.copy_(order)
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
    edge_index: Tensor, ordinal: Tensor, num_src: int, ptr: Tensor
) -> Tensor:
    """Fills the CSR offsets `ptr`, and returns the order of `latest_first`."""
    src, dst = edge_index
    num_src, num_dst = min(num_src, 2**31), len(ptr) - 1  # Senders get 32 bits.
    message = "'edge_index' names a node that has no features"
    if num_src == 0 or num_dst == 0:
        raise IndexError(message)
    exists = (src >= 0) & (src < num_src) & (dst >= 0) & (dst < num_dst)
    assert_on_device(exists.all(), message)
    # Sorted edges are sorted again, as the host would have to wait to learn of them.
    order = latest_first(dst, ordinal)
    torch.searchsorted(dst[order], torch.arange(len(ptr), device=ptr.device), out=ptr)
    return order


def _optional(x: Tensor) -> Tensor | None:
    return x.contiguous() if len(x) else None
