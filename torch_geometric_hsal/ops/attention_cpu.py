"""`recency_attention` on the CPU: numba kernels, run on several threads.

The edges are sorted by receiver, then latest first, with the CSR offsets `ptr`. So an
edge's recency rank is its distance from `ptr[n]`. With `H` heads, each matrix is viewed
as `H` rows a node, and node `n` starts at row `n * H`. In `out`, its long-term result
starts at row `2n * H` and its short-term one at `(2n + 1) * H`. A per-edge array has
`H` long-term columns and then `H` short-term ones. `keep` holds the dropout factors, or
is empty.

numba drops the branches for an argument that is `None`. The heads are passed as a
tuple, whose length it knows when compiling, so that a single head costs no loop.
"""

from typing import Any

import numpy as np
from torch import Tensor

from .._jit import bare_kernel, inner_kernel, kernel
from .._threads import count_parts, run_parts
from .attention_plain import latest_first
from .parts import GRAIN, count_summed_parts, sum_parts
from .simd import Matrix, add_to, array, dot, load, matrix, store, zero_row

#: `attr_weight`, `edge_attr`, and each sorted edge's row in `edge_attr`.
Features = tuple[Matrix, np.ndarray, np.ndarray]


def forward(inputs: tuple[Any, ...], outputs: tuple[Tensor, ...]) -> None:
    """Fills the operator's `outputs`. `ptr` must come as zeros, and `e_id` in order."""
    *matrices, edge_index, edge_ordinal, keep, edge_attr, attr_weight, heads = inputs
    out, alpha, ptr, src, e_id = outputs
    (sender, dst), offsets = array(edge_index), array(ptr)
    if _count_edges(sender, dst, array(edge_ordinal), matrices[0].size(0), offsets):
        array(src)[:] = sender
    else:
        order = latest_first(edge_index[1], edge_ordinal)
        array(src)[:] = sender[array(order)]
        if edge_attr is not None:
            e_id.copy_(order)

    width = matrices[0].size(1) // heads
    z_src, z_dst, rank_key, rank_value = (matrix(x, width) for x in matrices)
    weights = array(alpha)
    shared: tuple[Any, ...] = (
        None if edge_attr is None else _features(attr_weight, edge_attr, e_id, width),
        *(offsets, array(src), weights, tuple(range(heads))),
    )
    to_sum = (z_src, rank_value, matrix(out, width), array(keep))
    num_parts = count_parts(len(sender), GRAIN)
    cuts = _cut_evenly(offsets, num_parts)
    borders = offsets[cuts]

    def task(part: int) -> None:
        nodes, own = cuts[part : part + 2], weights[borders[part] : borders[part + 1]]
        _write_logits(z_src, z_dst, rank_key, *shared, *nodes)
        np.exp(own, out=own)  # NumPy's is vectorized, and numba's is not.
        _aggregate(*to_sum, *shared, *nodes)

    run_parts(task, num_parts)


def backward(
    grad_out: Tensor, saved: list[Tensor], attr: list[Tensor], to_edge_attr: bool
) -> list[Tensor]:
    """The gradients of the four matrices, and those of `attr` that are asked for."""
    z_src, z_dst, rank_key, rank_value, keep, out, alpha, ptr, src, e_id = saved
    heads = alpha.size(1) // 2
    width = z_src.size(1) // heads
    args: tuple[Any, ...] = (
        *(matrix(x, width) for x in (grad_out, out, *saved[:4])),
        _features(attr[0], attr[1], e_id, width) if attr else None,
        *map(array, (ptr, src, keep, alpha)),
    )
    grad_dst = z_dst.new_empty(z_dst.shape)
    grad_attr = [attr[1].new_zeros(attr[1].shape)] if to_edge_attr else []
    num_parts = count_summed_parts(src.size(0), z_src.size(0))
    cuts = _cut_evenly(array(ptr), num_parts)

    def task(part: int, totals: list[Tensor]) -> None:
        grads: list[Any] = [
            matrix(x, width) for x in (totals[0], grad_dst, *totals[1:3])
        ]
        grads.append(matrix(totals[3], width) if attr else None)
        grads.append(array(grad_attr[0]) if grad_attr else None)
        share: tuple[Any, ...] = (tuple(range(heads)), *cuts[part : part + 2])
        _backward(*args, *grads, *share)

    shared = (z_src, rank_key, rank_value, *attr[:1])
    grad_src, *grad_tables = sum_parts(task, shared, num_parts)
    return [grad_src, grad_dst, *grad_tables, *grad_attr]


def _features(
    attr_weight: Tensor, edge_attr: Tensor, e_id: Tensor, width: int
) -> Features:
    return matrix(attr_weight, width), array(edge_attr), array(e_id)


def _cut_evenly(ptr: np.ndarray, num_parts: int) -> list[int]:
    """Splits the nodes into ranges with about equally many edges."""
    shares = (part * ptr[-1] // num_parts for part in range(1, num_parts))
    return [0, *(int(ptr.searchsorted(x)) for x in shares), len(ptr) - 1]


@kernel
def _count_edges(
    src: np.ndarray, dst: np.ndarray, ordinal: np.ndarray, num_src: int, ptr: np.ndarray
) -> bool:
    """Fills `ptr`, and returns whether the edges are sorted already."""
    in_order = True
    for e in range(len(dst)):
        if not (0 <= src[e] < num_src and 0 <= dst[e] < len(ptr) - 1):
            raise IndexError("'edge_index' names a node that has no features")
        ptr[dst[e] + 1] += 1
        if e > 0:
            same_node = (dst[e] == dst[e - 1]) & (ordinal[e] <= ordinal[e - 1])
            in_order &= same_node | (dst[e] > dst[e - 1])
    for n in range(1, len(ptr)):
        ptr[n] += ptr[n - 1]
    return in_order


@bare_kernel
def _write_logits(
    z_src: Matrix,
    z_dst: Matrix,
    rank_key: Matrix,
    features: Features | None,
    ptr: np.ndarray,
    src: np.ndarray,
    alpha: np.ndarray,
    head_ids: tuple[int, ...],
    first: int,
    stop: int,
) -> None:
    """Writes the logits less their maximum to `alpha`, for nodes `first:stop`."""
    real, heads = alpha.dtype.type, len(head_ids)
    scale, last_rank = z_src[0].shape[1] ** -0.5, len(rank_key[0]) // heads - 1
    # Products of smaller weights could be subnormal, and those are very slow.
    floor = real(-50 if alpha.itemsize == 4 else -np.inf)
    for h in range(heads):
        for n in range(first, stop):
            start, end = ptr[n], ptr[n + 1]
            if end == start:
                continue
            query = scale * load(z_dst, n * heads + h)
            latest = scale * _sent(z_src, features, src, start, heads, h)
            top_long = top_short = real(-np.inf)
            for e in range(start, end):
                z = _sent(z_src, features, src, e, heads, h)
                rank = min(e - start, last_rank) * heads + h
                long, short = dot(query, z + load(rank_key, rank)), dot(latest, z)
                alpha[e, h], alpha[e, heads + h] = long, short
                top_long, top_short = max(top_long, long), max(top_short, short)
            for e in range(start, end):
                long, short = alpha[e, h] - top_long, alpha[e, heads + h] - top_short
                alpha[e, h] = floor if long < floor else long
                alpha[e, heads + h] = floor if short < floor else short


@bare_kernel
def _aggregate(
    z_src: Matrix,
    rank_value: Matrix,
    out: Matrix,
    keep: np.ndarray,
    features: Features | None,
    ptr: np.ndarray,
    src: np.ndarray,
    alpha: np.ndarray,
    head_ids: tuple[int, ...],
    first: int,
    stop: int,
) -> None:
    """Normalizes `alpha` to sum to one, and writes `out`, for nodes `first:stop`."""
    real, heads = alpha.dtype.type, len(head_ids)
    last_rank = len(rank_value[0]) // heads - 1
    for h in range(heads):
        for n in range(first, stop):
            start, end = ptr[n], ptr[n + 1]
            sum_long = sum_short = real(0)
            for e in range(start, end):
                sum_long += alpha[e, h]
                sum_short += alpha[e, heads + h]

            share_long, share_short = real(1) / sum_long, real(1) / sum_short
            long, short = zero_row(out), zero_row(out)
            for e in range(start, end):
                alpha[e, h] = w_long = share_long * alpha[e, h]
                alpha[e, heads + h] = w_short = share_short * alpha[e, heads + h]
                if len(keep):
                    w_long *= keep[e, h]
                    w_short *= keep[e, heads + h]
                z = _sent(z_src, features, src, e, heads, h)
                rank = min(e - start, last_rank) * heads + h
                long += w_long * (z + load(rank_value, rank))
                short += w_short * z
            store(out, 2 * n * heads + h, long)
            store(out, (2 * n + 1) * heads + h, short)


@bare_kernel
def _backward(
    grad_out: Matrix,
    out: Matrix,
    z_src: Matrix,
    z_dst: Matrix,
    rank_key: Matrix,
    rank_value: Matrix,
    features: Features | None,
    ptr: np.ndarray,
    src: np.ndarray,
    keep: np.ndarray,
    alpha: np.ndarray,
    grad_src: Matrix,
    grad_dst: Matrix,
    grad_key: Matrix,
    grad_value: Matrix,
    grad_weight: Matrix | None,
    grad_attr: np.ndarray | None,
    head_ids: tuple[int, ...],
    first: int,
    stop: int,
) -> None:
    """Writes `grad_dst` for nodes `first:stop`, and adds to the other gradients."""
    real, heads = alpha.dtype.type, len(head_ids)
    scale, last_rank = real(z_src[0].shape[1] ** -0.5), len(rank_key[0]) // heads - 1
    for h in range(heads):
        for n in range(first, stop):
            start, end = ptr[n], ptr[n + 1]
            grad_query, grad_latest = zero_row(out), zero_row(out)
            if end > start:
                query = load(z_dst, n * heads + h)
                latest = _sent(z_src, features, src, start, heads, h)
                long, short = 2 * n * heads + h, (2 * n + 1) * heads + h
                g_long, g_short = load(grad_out, long), load(grad_out, short)
                # Softmax's gradient subtracts a weighted mean, which `out` holds.
                mean_long = dot(g_long, load(out, long))
                mean_short = dot(g_short, load(out, short))
                # The latest edge is also the short-term query, whose gradient sums
                # over all edges. So it comes last.
                for e in range(end - 1, start - 1, -1):
                    z = _sent(z_src, features, src, e, heads, h)
                    rank = min(e - start, last_rank) * heads + h
                    w_long = a_long = alpha[e, h]
                    w_short = a_short = alpha[e, heads + h]
                    if len(keep):
                        w_long *= keep[e, h]
                        w_short *= keep[e, heads + h]
                    d_long = w_long * dot(g_long, z + load(rank_value, rank))
                    d_long = scale * (d_long - a_long * mean_long)
                    d_short = scale * (w_short * dot(g_short, z) - a_short * mean_short)

                    grad_query += d_long * (z + load(rank_key, rank))
                    grad_latest += d_short * z
                    as_key, as_value = d_long * query, w_long * g_long
                    add_to(grad_key, rank, as_key)
                    add_to(grad_value, rank, as_value)
                    grad = as_key + as_value + d_short * latest + w_short * g_short
                    if e == start:
                        grad += grad_latest
                    add_to(grad_src, src[e] * heads + h, grad)
                    _to_features(grad, features, grad_weight, grad_attr, e, heads, h)
            store(grad_dst, n * heads + h, grad_query)


@inner_kernel
def _sent(
    z_src: Matrix,
    features: Features | None,
    src: np.ndarray,
    e: int,
    heads: int,
    h: int,
) -> Any:
    """What edge `e` sends to head `h`: its sender, plus its projected features."""
    z = load(z_src, src[e] * heads + h)
    if features is not None:
        weight, attr, e_id = features
        for f in range(attr.shape[1]):
            z += attr[e_id[e], f] * load(weight, f * heads + h)
    return z


@inner_kernel
def _to_features(
    grad: Any,
    features: Features | None,
    grad_weight: Any,
    grad_attr: np.ndarray | None,
    e: int,
    heads: int,
    h: int,
) -> None:
    """Backpropagates `grad`, the gradient of `_sent`, to the edge features."""
    if features is not None:
        weight, attr, e_id = features
        row = e_id[e]
        for f in range(attr.shape[1]):
            add_to(grad_weight, f * heads + h, attr[row, f] * grad)
            if grad_attr is not None:
                grad_attr[row, f] += dot(grad, load(weight, f * heads + h))
