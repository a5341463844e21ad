import os
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jit import count_parts, run_parts
from . import attention_cpu as cpu
from .parts import GRAIN, count_summed_parts, sum_parts
from .simd import array, can_fuse, check_matrices, matrix


def can_fuse_attention(*matrices: Tensor) -> bool:
    """Whether a layer should give these matrices to `recency_attention`."""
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
) -> Tensor:
    """Long-term and short-term attention, with no edges x channels tensor.

    On the CPU, the matrices are all float32 or all float64. CUDA tensors need
    `HSAL_TRITON=1` in the environment, and each matrix is float32 or bfloat16; a
    node that does not exist then fails an assertion on the device.

    Args:
        z_src: `[S, d]`. The senders.
        z_dst: `[N, d]`. The receivers.
        rank_key: `[R, d]`. What each recency rank adds to a key.
        rank_value: `[R, d]`. What each adds to a value.
        edge_index: `[2, E]`. Fastest if sorted by receiver, then latest first.
        edge_ordinal: `[E]`. Higher is later; among equals the first edge is latest.
        keep: `[E, 2]`. Dropout factors for the weights, in that sorted order.

    Returns:
        `[N, 2d]`: the long term and the short term.
    """
    keep = z_src.new_empty(0, 2) if keep is None else keep
    tensors = (z_src, z_dst, rank_key, rank_value, edge_index.long(), edge_ordinal)
    dtype = reduce(torch.promote_types, [x.dtype for x in tensors[:4]])
    return _forward(*tensors, keep)[0].to(dtype)


@torch.library.custom_op(
    'hsal::recency_attention', mutates_args=(), device_types=('cpu', 'cuda')
)
def _forward(
    z_src: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    inputs = (z_src, z_dst, rank_key, rank_value, edge_index, edge_ordinal, keep)
    on_triton = any(map(_for_triton, inputs))
    if on_triton:
        _check_for_triton(*inputs)
    else:
        check_matrices(*inputs[:4])
    _check_shapes(*inputs[2:])
    outputs = _allocate(*inputs)
    if on_triton:
        from . import attention_cuda

        attention_cuda.forward(inputs, outputs)
    else:
        _forward_on_cpu(inputs, outputs)
    return outputs


def _forward_on_cpu(inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> None:
    *matrices, edge_index, edge_ordinal, keep = inputs
    out, alpha, ptr, src = outputs
    edges = (array(edge_index[0]), array(edge_index[1]), array(edge_ordinal))
    if cpu.count_edges(*edges, len(matrices[0]), array(ptr)):
        src.copy_(edge_index[0])
    else:
        order = edge_ordinal.argsort(descending=True, stable=True)
        src.copy_(edge_index[0, order[edge_index[1, order].argsort(stable=True)]])

    args: list[Any] = [*map(matrix, matrices), *map(array, (ptr, src, keep, alpha))]
    args.append(_halves(out))
    num_parts = count_parts(len(src), GRAIN)
    cuts = _cut_evenly(ptr, num_parts)
    run_parts(lambda part: cpu.forward(*args, *cuts[part : part + 2]), num_parts)


@_forward.register_fake
def _allocate(
    z_src: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    (num_nodes, width), num_edges = z_dst.shape, edge_index.size(1)
    # Softmax's gradient is a small difference, which a rounded `out` would drown.
    dtype = torch.promote_types(z_dst.dtype, torch.float32)
    return (
        z_dst.new_empty(num_nodes, 2 * width, dtype=dtype),
        z_dst.new_empty(num_edges, 2, dtype=dtype),
        z_dst.new_zeros(num_nodes + 1, dtype=torch.long),
        z_dst.new_empty(num_edges, dtype=torch.int32),
    )


@torch.library.custom_op('hsal::recency_attention_grad', mutates_args=())
def _backward(grad_out: Tensor, saved: list[Tensor]) -> list[Tensor]:
    if _for_triton(grad_out):
        from . import attention_cuda

        return attention_cuda.backward(grad_out, saved)
    return _backward_on_cpu(grad_out, saved)


def _backward_on_cpu(grad_out: Tensor, saved: list[Tensor]) -> list[Tensor]:
    z_src, z_dst, rank_key, rank_value, keep, out, alpha, ptr, src = saved
    args: tuple[Any, ...] = (
        _halves(grad_out),
        _halves(out),
        *map(matrix, (z_src, z_dst, rank_key, rank_value)),
        *map(array, (ptr, src, keep, alpha)),
    )
    grad_dst = z_dst.new_empty(z_dst.shape)
    num_parts = count_summed_parts(len(src), len(z_src))
    cuts = _cut_evenly(ptr, num_parts)

    def task(part: int, totals: list[Tensor]) -> None:
        grads = map(matrix, (totals[0], grad_dst, *totals[1:]))
        cpu.backward(*args, *grads, *cuts[part : part + 2])

    grad_src, *grad_ranks = sum_parts(task, (z_src, rank_key, rank_value), num_parts)
    return [grad_src, grad_dst, *grad_ranks]


@_backward.register_fake
def _(grad_out: Tensor, saved: list[Tensor]) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in saved[:4]]


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:4], inputs[6], *output)


def _differentiate(ctx: Any, grad_out: Tensor | None, *_: Any) -> tuple[Any, ...]:
    if grad_out is None:
        return (None,) * 7
    return (*_backward(grad_out, list(ctx.saved_tensors)), None, None, None)


_forward.register_autograd(_differentiate, setup_context=_save)


def _halves(out: Tensor) -> Any:
    return matrix(out.unflatten(1, (2, out.size(1) // 2)))


def _cut_evenly(ptr: Tensor, num_parts: int) -> list[int]:
    """Cuts the nodes into stretches with about as many edges each."""
    share = np.arange(num_parts) * int(ptr[-1]) // num_parts
    return [*np.searchsorted(array(ptr), share).tolist(), len(ptr) - 1]


def _is_set(variable: str) -> bool:
    return os.environ.get(variable) == '1'


def _for_triton(x: Tensor) -> bool:
    """Whether `x` lies where Triton runs, which for its interpreter is the CPU."""
    if x.is_cpu:
        return _is_set('HSAL_TRITON') and _is_set('TRITON_INTERPRET')
    return x.is_cuda


def _triton_takes(*matrices: Tensor) -> bool:
    return _is_set('HSAL_TRITON') and all(
        x.dim() == 2 and x.size(1) > 0 and x.dtype in (torch.float32, torch.bfloat16)
        for x in matrices
    )


def _check_for_triton(*inputs: Tensor) -> None:
    if (
        not _triton_takes(*inputs[:4])
        or len({x.size(1) for x in inputs[:4]}) > 1
        or len({x.device for x in inputs}) > 1
    ):
        found = [f'{list(x.shape)} {x.dtype} on {x.device}' for x in inputs]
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
) -> None:
    num_edges = edge_ordinal.numel()
    if (
        not len(rank_key) == len(rank_value) > 0
        or (edge_index.shape, edge_ordinal.dim()) != ((2, num_edges), 1)
        or keep.shape not in ((0, 2), (num_edges, 2))
    ):
        tensors = (rank_key, rank_value, edge_index, edge_ordinal, keep)
        raise ValueError(
            f'Expected the shapes [R, d], [R, d], [2, E], [E] and [E, 2] for ranks '
            f'and edges, got {[list(x.shape) for x in tensors]}'
        )
