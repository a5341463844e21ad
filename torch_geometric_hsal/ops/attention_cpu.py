"""The CPU kernels of `recency_attention`.

Node `n` has the edges `ptr[n]` to `ptr[n + 1] - 1`, latest first, so an edge's rank
is its distance from `ptr[n]`. Column 0 of a per-edge array belongs to the long-term
attention and column 1 to the short-term one, as do rows `2n` and `2n + 1` of `out`.
`keep` holds the dropout factors, or is empty.
"""

import numpy as np

from .._jit import kernel
from .exp import exp_in_place
from .simd import Matrix, add_to, dot, load, store, zero_row


@kernel
def count_edges(
    src: np.ndarray, dst: np.ndarray, ordinal: np.ndarray, num_src: int, ptr: np.ndarray
) -> bool:
    """Fills `ptr`, and tells whether the edges are in order already."""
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


@kernel
def forward(
    z_src: Matrix,
    z_dst: Matrix,
    rank_key: Matrix,
    rank_value: Matrix,
    ptr: np.ndarray,
    src: np.ndarray,
    keep: np.ndarray,
    alpha: np.ndarray,
    out: Matrix,
    first: int,
    stop: int,
) -> None:
    """Writes `out` and the weights `alpha` for the nodes `first` to `stop - 1`."""
    real, flat = alpha.dtype.type, alpha.reshape(-1)
    scale, last_rank = z_src[0].shape[1] ** -0.5, len(rank_key[0]) - 1
    for n in range(first, stop):
        start, end = ptr[n], ptr[n + 1]
        long, short = zero_row(out), zero_row(out)
        if end > start:
            query, latest = scale * load(z_dst, n), scale * load(z_src, src[start])
            top_long = top_short = real(-np.inf)
            for e in range(start, end):
                z = load(z_src, src[e])
                alpha[e, 0] = dot(query, z + load(rank_key, min(e - start, last_rank)))
                alpha[e, 1] = dot(latest, z)
                top_long = max(top_long, alpha[e, 0])
                top_short = max(top_short, alpha[e, 1])

            for e in range(start, end):
                alpha[e, 0] -= top_long
                alpha[e, 1] -= top_short
            exp_in_place(flat[2 * start : 2 * end])
            sum_long = sum_short = real(0)
            for e in range(start, end):
                sum_long += alpha[e, 0]
                sum_short += alpha[e, 1]

            share_long, share_short = real(1) / sum_long, real(1) / sum_short
            for e in range(start, end):
                alpha[e, 0] *= share_long
                alpha[e, 1] *= share_short
                w_long, w_short = alpha[e, 0], alpha[e, 1]
                if len(keep):
                    w_long, w_short = w_long * keep[e, 0], w_short * keep[e, 1]
                z = load(z_src, src[e])
                long += w_long * (z + load(rank_value, min(e - start, last_rank)))
                short += w_short * z
        store(out, 2 * n, long)
        store(out, 2 * n + 1, short)


@kernel
def backward(
    grad_out: Matrix,
    out: Matrix,
    z_src: Matrix,
    z_dst: Matrix,
    rank_key: Matrix,
    rank_value: Matrix,
    ptr: np.ndarray,
    src: np.ndarray,
    keep: np.ndarray,
    alpha: np.ndarray,
    grad_src: Matrix,
    grad_dst: Matrix,
    grad_key: Matrix,
    grad_value: Matrix,
    first: int,
    stop: int,
) -> None:
    """Writes `grad_dst` for the nodes `first` to `stop - 1`, and adds to the rest."""
    real = alpha.dtype.type
    scale, last_rank = real(z_src[0].shape[1] ** -0.5), len(rank_key[0]) - 1
    for n in range(first, stop):
        start, end = ptr[n], ptr[n + 1]
        grad_query, grad_latest = zero_row(out), zero_row(out)
        if end > start:
            query, latest = load(z_dst, n), load(z_src, src[start])
            g_long, g_short = load(grad_out, 2 * n), load(grad_out, 2 * n + 1)
            # Softmax's gradient subtracts a weighted mean, which `out` already holds.
            mean_long = dot(g_long, load(out, 2 * n))
            mean_short = dot(g_short, load(out, 2 * n + 1))
            for e in range(start, end):
                rank, z = min(e - start, last_rank), load(z_src, src[e])
                w_long, w_short = alpha[e, 0], alpha[e, 1]
                if len(keep):
                    w_long, w_short = w_long * keep[e, 0], w_short * keep[e, 1]
                d_long = w_long * dot(g_long, z + load(rank_value, rank))
                d_long = scale * (d_long - alpha[e, 0] * mean_long)
                d_short = scale * (w_short * dot(g_short, z) - alpha[e, 1] * mean_short)

                grad_query += d_long * (z + load(rank_key, rank))
                grad_latest += d_short * z
                as_key, as_value = d_long * query, w_long * g_long
                add_to(grad_key, rank, as_key)
                add_to(grad_value, rank, as_value)
                in_short = d_short * latest + w_short * g_short
                add_to(grad_src, src[e], as_key + as_value + in_short)
            add_to(grad_src, src[start], grad_latest)
        store(grad_dst, n, grad_query)
