"""The CPU kernels of `recency_attention`.

Node `n` has the edges `ptr[n]` to `ptr[n + 1] - 1`, latest first, so an edge's rank
is its distance from `ptr[n]`. The matrices have a row for each head: with `H` heads,
node `n` has the rows from `n * H`, and in `out` its long-term attention starts at row
`2n * H` and its short-term one at `(2n + 1) * H`. Likewise, a per-edge array has `H`
long-term columns and then `H` short-term ones. `keep` holds the dropout factors, or is
empty.

An argument that is `None` takes its branches out of the compiled code. The heads come
as a tuple, whose length is known when compiling, so that a single one costs nothing.
"""

from typing import Any

import numpy as np

from .._jit import bare_kernel, inner_kernel, kernel
from .simd import Matrix, add_to, dot, load, store, zero_row

#: The weights of the edge features, the features, and each sorted edge's row of them.
Features = tuple[Matrix, np.ndarray, np.ndarray]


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


@bare_kernel
def write_logits(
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
    """Writes `alpha` for the nodes `first` to `stop - 1`: logits less their top."""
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
def aggregate(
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
    """Scales `alpha` to sum to one, and writes `out`, for those nodes."""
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
def backward(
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
    """Writes `grad_dst` for the nodes `first` to `stop - 1`, and adds to the rest."""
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
                # The latest edge comes last, when its gradient as a query is whole.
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
    """Adds what follows from `grad`, the gradient of `_sent`, for the features."""
    if features is not None:
        weight, attr, e_id = features
        row = e_id[e]
        for f in range(attr.shape[1]):
            add_to(grad_weight, f * heads + h, attr[row, f] * grad)
            if grad_attr is not None:
                grad_attr[row, f] += dot(grad, load(weight, f * heads + h))
