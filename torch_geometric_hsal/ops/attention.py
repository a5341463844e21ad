"""The operator `recency_attention`: its checks, its gradient, and which kernels run."""

import os
from functools import partial, reduce
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import attention_cpu, attention_plain
from .fallback import fused_or_plain
from .simd import can_fuse, check_matrices

#: The kernels project so many edge features themselves. For more, a matrix product is
#: faster, although it makes an `[E, d]` tensor.
MAX_KERNEL_FEATURES = 12


def can_fuse_attention(*matrices: Tensor) -> bool:
    """Whether :func:`recency_attention` has a kernel for these matrices.

    On the CPU this is :func:`can_fuse`. On CUDA it needs `HSAL_TRITON=1`, float32 or
    bfloat16, and that deterministic algorithms are not demanded.
    """
    if not _for_triton(matrices[0]):
        return can_fuse(*matrices)
    # Atomic additions sum the gradients in an order that varies between runs.
    return _triton_takes(*matrices) and not torch.are_deterministic_algorithms_enabled()


def recency_attention(
    z_src: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor | None = None,
    edge_attr: Tensor | None = None,
    attr_weight: Tensor | None = None,
    heads: int = 1,
) -> Tensor:
    """Long-term and short-term attention, without an `[E, d]` tensor.

    On the CPU, the matrices are all float32 or all float64. CUDA tensors need
    `HSAL_TRITON=1` in the environment, and each matrix is float32 or bfloat16; a
    node that does not exist then fails an assertion on the device.

    Args:
        z_src: `[S, d]`. The senders' features.
        z_dst: `[N, d]`. The receivers' features.
        rank_key: `[R, d]`. What each recency rank adds to a key.
        rank_value: `[R, d]`. What each recency rank adds to a value.
        edge_index: `[2, E]`. Fastest if sorted by receiver, then latest first.
        edge_ordinal: `[E]`. Higher is later; among equals the first edge is latest.
        keep: `[E, 2 * heads]`. Dropout factors for the weights, in that sorted order.
            (default: :obj:`None`)
        edge_attr: `[E, F]`. Edge features, in the order of `edge_index`.
            (default: :obj:`None`)
        attr_weight: `[F, d]`. An edge sends its sender plus `edge_attr @ attr_weight`.
            With over 12 features, that is computed for all edges first.
            (default: :obj:`None`)
        heads: The number of equal slices of the channels that attend separately.
            (default: :obj:`1`)

    Returns:
        `[N, 2d]`: each receiver's long-term result, and then its short-term one.
    """
    edge_index = edge_index.long()
    if attr_weight is not None and attr_weight.size(0) > MAX_KERNEL_FEATURES:
        _check_edge_attr(edge_attr, attr_weight, edge_ordinal.numel())
        assert edge_attr is not None
        # Each edge gets a sender of its own.
        z_j = z_src.index_select(0, edge_index[0])
        z_src = z_j + (edge_attr @ attr_weight).to(z_j.dtype)
        edge = torch.arange(z_j.size(0), device=z_j.device)
        edge_index = torch.stack([edge, edge_index[1]])
        edge_attr = attr_weight = None
    matrices = (z_src, z_dst, rank_key, rank_value)
    keep = z_src.new_empty(0, 2 * heads) if keep is None else keep
    fused = _operator if torch.compiler.is_compiling() else _RecencyAttention.apply
    out = fused_or_plain(
        lambda *inputs: fused(*inputs, heads)[0],
        partial(attention_plain.attend, heads=heads),
        *(*matrices, edge_index, edge_ordinal, keep, edge_attr, attr_weight),
    )
    return out.to(reduce(torch.promote_types, [x.dtype for x in matrices]))


def _forward(
    z_src: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor,
    edge_attr: Tensor | None = None,
    attr_weight: Tensor | None = None,
    heads: int = 1,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    matrices = (z_src, z_dst, rank_key, rank_value)
    edges = (edge_index, edge_ordinal, keep)
    extra = () if attr_weight is None else (attr_weight,)
    tensors = [x for x in (*matrices, *edges, edge_attr, *extra) if x is not None]
    if _for_triton(z_dst) or not all(x.is_cpu for x in tensors):
        _check_for_triton((*matrices, *extra), tensors)
    else:
        check_matrices(*matrices, *extra)
    _check_shapes(rank_key, rank_value, *edges, heads)
    _check_edge_attr(edge_attr, attr_weight, edge_ordinal.numel())
    inputs = (*matrices, *edges, edge_attr, attr_weight, heads)
    outputs = _allocate(*inputs)
    _backend(z_dst).forward(inputs, outputs)
    return outputs


def _allocate(
    z_src: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor,
    edge_attr: Tensor | None = None,
    attr_weight: Tensor | None = None,
    heads: int = 1,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Allocates the result, the attention weights, and the sorted edges in CSR form.

    The edges are `ptr`, `src` and `e_id`, which is empty without `edge_attr`.
    """
    (num_nodes, width), num_edges = z_dst.shape, edge_index.size(1)
    # Softmax's gradient is a small difference, so `out` needs 32 bits at least.
    dtype = torch.promote_types(z_dst.dtype, torch.float32)
    return (
        z_dst.new_empty(num_nodes, 2 * width, dtype=dtype),
        z_dst.new_empty(num_edges, 2 * heads, dtype=dtype),
        z_dst.new_zeros(num_nodes + 1, dtype=torch.long),
        z_dst.new_empty(num_edges, dtype=torch.int32),
        torch.arange(0 if edge_attr is None else num_edges, device=z_dst.device),
    )


def _backward(
    grad_out: Tensor, saved: list[Tensor], attr: list[Tensor], to_edge_attr: bool
) -> list[Tensor]:
    """The gradients of the four matrices, then of `attr_weight` and of `edge_attr`.

    `attr` holds those two, or is empty. The last gradient needs `to_edge_attr`.
    """
    return _backend(grad_out).backward(grad_out, saved, attr, to_edge_attr)


def _allocate_grads(
    grad_out: Tensor, saved: list[Tensor], attr: list[Tensor], to_edge_attr: bool
) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in (*saved[:4], *attr[: 1 + to_edge_attr])]


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *matrices, _, _, keep, edge_attr, attr_weight, _ = inputs
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*matrices, keep, *output, attr_weight, edge_attr)
    ctx.to_edge_attr = edge_attr is not None and edge_attr.requires_grad


def _differentiate(
    backward: Any, ctx: Any, grad_out: Tensor | None, *_: Any
) -> tuple[Any, ...]:
    if grad_out is None:
        return (None,) * 10
    *saved, attr_weight, edge_attr = ctx.saved_tensors
    attr = [] if edge_attr is None else [attr_weight, edge_attr]
    grads = [*backward(grad_out, saved, attr, ctx.to_edge_attr), None, None]
    return (*grads[:4], None, None, None, grads[5], grads[4], None)


_operator = torch.library.custom_op(
    'hsal::recency_attention', _forward, mutates_args=(), device_types=('cpu', 'cuda')
)
_operator.register_fake(_allocate)
_grad_operator = torch.library.custom_op(
    'hsal::recency_attention_grad', _backward, mutates_args=()
)
_grad_operator.register_fake(_allocate_grads)
_operator.register_autograd(
    partial(_differentiate, _grad_operator), setup_context=_save
)


class _RecencyAttention(torch.autograd.Function):
    """The operator without torch's dispatcher, which a small graph would wait for."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, ...]:
        _save(ctx, inputs, outputs := _forward(*inputs))
        return outputs

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return _differentiate(_backward, ctx, *grads)


def _backend(x: Tensor) -> ModuleType:
    if not _for_triton(x):
        return attention_cpu
    from . import attention_cuda

    return attention_cuda


def _is_set(variable: str) -> bool:
    return os.environ.get(variable) == '1'


def _for_triton(x: Tensor) -> bool:
    """Whether `x` is on Triton's device: CUDA, or the CPU under its interpreter."""
    if x.is_cpu:
        return _is_set('HSAL_TRITON') and _is_set('TRITON_INTERPRET')
    return x.is_cuda


def _triton_takes(*matrices: Tensor) -> bool:
    return _is_set('HSAL_TRITON') and all(
        x.dim() == 2 and x.size(1) > 0 and x.dtype in (torch.float32, torch.bfloat16)
        for x in matrices
    )


def _check_for_triton(matrices: tuple[Tensor, ...], tensors: list[Tensor]) -> None:
    if (
        not _triton_takes(*matrices)
        or len({x.size(1) for x in matrices}) > 1
        or len({x.device for x in tensors}) > 1
    ):
        found = [f'{list(x.shape)} {x.dtype} on {x.device}' for x in tensors]
        raise ValueError(
            f'Expected HSAL_TRITON=1 in the environment, tensors on one device, and '
            f'float32 or bfloat16 matrices of one width, got {found}'
        )


def _check_shapes(
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor,
    heads: int,
) -> None:
    if heads < 1 or rank_key.size(1) % heads:
        raise ValueError(f'Expected heads that divide {rank_key.size(1)}, got {heads}')
    num_edges = edge_ordinal.numel()
    if (
        not rank_key.size(0) == rank_value.size(0) > 0
        or (edge_index.shape, edge_ordinal.dim()) != ((2, num_edges), 1)
        or keep.shape not in ((0, 2 * heads), (num_edges, 2 * heads))
    ):
        tensors = (rank_key, rank_value, edge_index, edge_ordinal, keep)
        raise ValueError(
            f'Expected the shapes [R, d], [R, d], [2, E], [E] and [E, {2 * heads}] for '
            f'ranks and edges, got {[list(x.shape) for x in tensors]}'
        )


def _check_edge_attr(attr: Tensor | None, weight: Tensor | None, count: int) -> None:
    found = None if attr is None else (list(attr.shape), attr.dtype)
    expected = None if weight is None else ([count, weight.size(0)], weight.dtype)
    if found != expected:
        raise ValueError(
            f"Expected 'edge_attr' to fit 'attr_weight' as {expected}, got {found}"
        )
