"""The CPU kernels of `recency_attention`.

Node `n` has the edges `ptr[n]` to `ptr[n + 1] - 1`, latest first, so an edge's rank
is its distance from `ptr[n]`. The matrices have a row for each head: with `H` heads,
node `n` has the rows from `n * H`, and in `out` its long-term attention starts at row
`2n * H` and its short-term one at `(2n + 1) * H`. Likewise, a per-edge array has `H`
long-term columns and then `H` short-term ones. `keep` holds the dropout factors, or is
empty. An argument that is `None` takes its branches out of the compiled code.
"""

from typing import Any

import numpy as np

from .._jit import inner_kernel, kernel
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


@kernel
def forward(
    z_src: Matrix,
    z_dst: Matrix,
    rank_key: Matrix,
    rank_value: Matrix,
    features: Features | None,
    ptr: np.ndarray,
    src: np.ndarray,
    keep: np.ndarray,
    alpha: np.ndarray,
    out: Matrix,
    heads: int,
    first: int,
    stop: int,
) -> None:
    """Writes `out` and the weights `alpha` for the nodes `first` to `stop - 1`."""
    real = alpha.dtype.type
    scale, last_rank = z_src[0].shape[1] ** -0.5, len(rank_key[0]) // heads - 1
    for h in range(heads):
        for n in range(first, stop):
            start, end = ptr[n], ptr[n + 1]
            long, short = zero_row(out), zero_row(out)
            if end > start:
                query = scale * load(z_dst, n * heads + h)
                latest = scale * _sent(z_src, features, src, start, heads, h)
                top_long = top_short = real(-np.inf)
                for e in range(start, end):
                    z = _sent(z_src, features, src, e, heads, h)
                    rank = min(e - start, last_rank) * heads + h
                    alpha[e, h] = dot(query, z + load(rank_key, rank))
                    alpha[e, heads + h] = dot(latest, z)
                    top_long = max(top_long, alpha[e, h])
                    top_short = max(top_short, alpha[e, heads + h])

                share_long = _exponentiate(alpha, start, end, h, top_long)
                share_short = _exponentiate(alpha, start, end, heads + h, top_short)
                for e in range(start, end):
                    alpha[e, h] *= share_long
                    alpha[e, heads + h] *= share_short
                    w_long, w_short = alpha[e, h], alpha[e, heads + h]
                    if len(keep):
                        w_long *= keep[e, h]
                        w_short *= keep[e, heads + h]
                    z = _sent(z_src, features, src, e, heads, h)
                    rank = min(e - start, last_rank) * heads + h
                    long += w_long * (z + load(rank_value, rank))
                    short += w_short * z
            store(out, 2 * n * heads + h, long)
            store(out, (2 * n + 1) * heads + h, short)


@kernel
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
    heads: int,
    first: int,
    stop: int,
) -> None:
    """Writes `grad_dst` for the nodes `first` to `stop - 1`, and adds to the rest."""
    real = alpha.dtype.type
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


@inner_kernel
def _exponentiate(
    alpha: np.ndarray, start: int, end: int, column: int, top: float
) -> float:
    """Makes one node's logits into weights, and returns one over their sum."""
    real = alpha.dtype.type
    # Products of smaller weights could be subnormal, which is very slow.
    floor = real(-50 if alpha.itemsize == 4 else -np.inf)
    total = real(0)
    for e in range(start, end):
        exponent = alpha[e, column] - top
        alpha[e, column] = np.exp(floor if exponent < floor else exponent)
        total += alpha[e, column]
    return real(1) / total
