"""The Triton kernels of `recency_attention`.

The arrays are laid out as in `attention_cpu`. `keep` may be `None`, and so may all
that belongs to the edge features. Inputs of either precision are cast on load, and all
that is computed or stored is float32. A program computes one head. A tile has a row for
each of `EDGES` edges and `CHANNELS` columns, which is the head's `WIDTH` rounded up to
a power of two.
"""

import triton
import triton.language as tl


@triton.jit
def forward(
    z_src: tl.tensor,
    z_dst: tl.tensor,
    rank_key: tl.tensor,
    rank_value: tl.tensor,
    features: tl.tuple,
    ptr: tl.tensor,
    src: tl.tensor,
    keep: tl.tensor,
    alpha: tl.tensor,
    out: tl.tensor,
    EDGE_DIM: tl.constexpr,
    LAST_RANK: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Writes `out` and the weights `alpha` for one node, reading each sender once."""
    n, h = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channel = tl.arange(0, CHANNELS)[None, :]
    start, end = tl.load(ptr + n), tl.load(ptr + n + 1)
    long = tl.full([1, CHANNELS], 0.0, tl.float32)
    short = tl.full([1, CHANNELS], 0.0, tl.float32)
    if end > start:
        query = _load(z_dst, n * HEADS + h, True, channel, WIDTH) * WIDTH**-0.5
        latest = WIDTH**-0.5 * _sent(
            z_src, src, features, start, True, channel, EDGE_DIM, HEADS, WIDTH
        )
        top_long = -float('inf')
        top_short = -float('inf')
        sum_long = 0.0
        sum_short = 0.0
        for first in range(start, end, EDGES):
            edge = first + tl.arange(0, EDGES)[:, None]
            live, rank = edge < end, tl.minimum(edge - start, LAST_RANK)
            z = _sent(z_src, src, features, edge, live, channel, EDGE_DIM, HEADS, WIDTH)
            key = z + _load(rank_key, rank * HEADS + h, live, channel, WIDTH)
            logit_long, logit_short = _dot(query, key), _dot(latest, z)
            _store_pair(alpha + h, edge, live, logit_long, logit_short, HEADS)

            w_long, top_long, fade_long = _exponentiate(logit_long, live, top_long)
            w_short, top_short, fade_short = _exponentiate(logit_short, live, top_short)
            sum_long = fade_long * sum_long + tl.sum(w_long)
            sum_short = fade_short * sum_short + tl.sum(w_short)
            w_long, w_short = _drop(keep, edge, live, w_long, w_short, HEADS)
            value = z + _load(rank_value, rank * HEADS + h, live, channel, WIDTH)
            long = fade_long * long + _sum_rows(w_long * value)
            short = fade_short * short + _sum_rows(w_short * z)
        long, short = long / sum_long, short / sum_short

        tl.debug_barrier()  # A logit may be read by another thread than wrote it.
        for first in range(start, end, 64):
            edges = first + tl.arange(0, 64)
            a_long, a_short = _load_pair(alpha + h, edges, edges < end, HEADS)
            a_long = tl.exp(a_long - top_long) / sum_long
            a_short = tl.exp(a_short - top_short) / sum_short
            _store_pair(alpha + h, edges, edges < end, a_long, a_short, HEADS)
    _store(out, 2 * n * HEADS + h, long, channel, WIDTH)
    _store(out, (2 * n + 1) * HEADS + h, short, channel, WIDTH)


@triton.jit
def backward(
    grad_out: tl.tensor,
    out: tl.tensor,
    z_src: tl.tensor,
    z_dst: tl.tensor,
    rank_key: tl.tensor,
    rank_value: tl.tensor,
    features: tl.tuple,
    ptr: tl.tensor,
    src: tl.tensor,
    keep: tl.tensor,
    alpha: tl.tensor,
    grad_src: tl.tensor,
    grad_dst: tl.tensor,
    factors: tl.tensor,
    grad_weights: tl.tensor,
    grad_attr: tl.tensor,
    COPIES: tl.constexpr,
    EDGE_DIM: tl.constexpr,
    LAST_RANK: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Writes one node's `grad_dst` and `factors`, and adds to its senders' `grad_src`.

    All nodes use the same few rows of the rank tables, so adding to those here would
    be contended. Instead, row `ptr[n] + r` of `factors` gets the multiples of
    `z_dst[n]` and `grad_out[2n]` that `backward_ranks` is to add to row `r`. For the
    same reason, `grad_weights` holds `COPIES` partial gradients of `attr_weight`.
    """
    n, h = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channel = tl.arange(0, CHANNELS)[None, :]
    start, end = tl.load(ptr + n), tl.load(ptr + n + 1)
    grad_query = tl.full([1, CHANNELS], 0.0, tl.float32)
    if end > start:
        query = _load(z_dst, n * HEADS + h, True, channel, WIDTH)
        latest = _sent(
            z_src, src, features, start, True, channel, EDGE_DIM, HEADS, WIDTH
        )
        long, short = 2 * n * HEADS + h, (2 * n + 1) * HEADS + h
        g_long = _load(grad_out, long, True, channel, WIDTH)
        g_short = _load(grad_out, short, True, channel, WIDTH)
        # Softmax's gradient subtracts a weighted mean, which `out` already holds.
        mean_long = tl.sum(g_long * _load(out, long, True, channel, WIDTH))
        mean_short = tl.sum(g_short * _load(out, short, True, channel, WIDTH))
        grad_latest = tl.full([1, CHANNELS], 0.0, tl.float32)
        last_key = 0.0
        last_value = 0.0
        # The latest edge is also the short-term query, whose gradient sums over all
        # edges. So it comes last.
        for stop in range(end, start, -EDGES):
            edge = stop - EDGES + tl.arange(0, EDGES)[:, None]
            live, rank = edge >= start, tl.minimum(edge - start, LAST_RANK)
            z = _sent(z_src, src, features, edge, live, channel, EDGE_DIM, HEADS, WIDTH)
            a_long, a_short = _load_pair(alpha + h, edge, live, HEADS)
            w_long, w_short = _drop(keep, edge, live, a_long, a_short, HEADS)
            value = z + _load(rank_value, rank * HEADS + h, live, channel, WIDTH)
            d_long = (w_long * _dot(g_long, value) - a_long * mean_long) * WIDTH**-0.5
            d_short = (w_short * _dot(g_short, z) - a_short * mean_short) * WIDTH**-0.5

            key = z + _load(rank_key, rank * HEADS + h, live, channel, WIDTH)
            grad_query += _sum_rows(d_long * key)
            grad_latest += _sum_rows(d_short * z)
            in_long = d_long * query + w_long * g_long
            in_short = d_short * latest + w_short * g_short
            grad = in_long + in_short + tl.where(edge == start, grad_latest, 0.0)
            sender = tl.load(src + edge, live).to(tl.int64)
            _add(grad_src, sender * HEADS + h, live, grad, channel, WIDTH)
            if features is not None:
                attr_weight, attr, e_id = features
                at = tl.load(e_id + edge, live) * EDGE_DIM
                for f in range(EDGE_DIM):
                    feature = tl.load(attr + at + f, live, other=0.0).to(tl.float32)
                    row = (n % COPIES * EDGE_DIM + f) * HEADS + h
                    _add(
                        grad_weights,
                        row,
                        True,
                        _sum_rows(feature * grad),
                        channel,
                        WIDTH,
                    )
                    if grad_attr is not None:
                        weight = _load(attr_weight, f * HEADS + h, True, channel, WIDTH)
                        tl.atomic_add(
                            grad_attr + at + f, _dot(weight, grad), live, sem='relaxed'
                        )

            is_own = live & (rank < LAST_RANK)
            _store_pair(factors + h, edge, is_own, d_long, w_long, HEADS)
            last_key += tl.sum(tl.where(rank == LAST_RANK, d_long, 0.0))
            last_value += tl.sum(tl.where(rank == LAST_RANK, w_long, 0.0))
        last = start + LAST_RANK
        _store_pair(factors + h, last, last < end, last_key, last_value, HEADS)
    _store(grad_dst, n * HEADS + h, grad_query, channel, WIDTH)


@triton.jit(do_not_specialize=['num_dst'])
def backward_ranks(
    grad_out: tl.tensor,
    z_dst: tl.tensor,
    ptr: tl.tensor,
    factors: tl.tensor,
    grad_key: tl.tensor,
    grad_value: tl.tensor,
    num_dst: int,
    LAST_RANK: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    NODES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Adds the terms of `NODES` nodes to one tile of the rank tables' gradients."""
    offset = tl.arange(0, BLOCK)
    first_rank = tl.program_id(1) * BLOCK
    rank = first_rank + offset[:, None]
    h = tl.program_id(2) % HEADS
    channel = tl.program_id(2) // HEADS * BLOCK + offset[None, :]
    key = tl.full([BLOCK, BLOCK], 0.0, tl.float32)
    value = tl.full([BLOCK, BLOCK], 0.0, tl.float32)
    for step in range(0, NODES, BLOCK):
        n = tl.program_id(0).to(tl.int64) * NODES + step + offset
        start = tl.load(ptr + n, n < num_dst, other=0)
        end = tl.load(ptr + n + 1, n < num_dst, other=0)
        edge = start[None, :] + rank
        live = (edge < end[None, :]) & (rank <= LAST_RANK)
        of_query, of_grad = _load_pair(factors + h, edge, live, HEADS)
        reaches = (start + first_rank < end)[:, None]
        query = _load(z_dst, n[:, None] * HEADS + h, reaches, channel, WIDTH)
        g_long = _load(grad_out, 2 * n[:, None] * HEADS + h, reaches, channel, WIDTH)
        key = tl.dot(of_query, query, key, input_precision='ieee')
        value = tl.dot(of_grad, g_long, value, input_precision='ieee')
    _add(grad_key, rank * HEADS + h, rank <= LAST_RANK, key, channel, WIDTH)
    _add(grad_value, rank * HEADS + h, rank <= LAST_RANK, value, channel, WIDTH)


@triton.jit
def _sent(
    z_src: tl.tensor,
    src: tl.tensor,
    features: tl.tuple,
    edge: tl.tensor,
    live: tl.tensor,
    channel: tl.tensor,
    EDGE_DIM: tl.constexpr,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """What one edge or a column of them sends: the sender plus projected features."""
    h, sender = tl.program_id(1), tl.load(src + edge, live).to(tl.int64)
    z = _load(z_src, sender * HEADS + h, live, channel, WIDTH)
    if features is not None:
        attr_weight, attr, e_id = features
        at = tl.load(e_id + edge, live) * EDGE_DIM
        for f in range(EDGE_DIM):
            feature = tl.load(attr + at + f, live, other=0.0).to(tl.float32)
            z += feature * _load(attr_weight, f * HEADS + h, True, channel, WIDTH)
    return z


@triton.jit
def _exponentiate(logit: tl.tensor, live: tl.tensor, top: tl.tensor) -> tl.tuple:
    """A step of an online softmax: weights, new maximum, factor for earlier sums."""
    logit = tl.where(live, logit, -float('inf'))
    new_top = tl.maximum(top, tl.max(logit))
    return tl.exp(logit - new_top), new_top, tl.exp(top - new_top)


@triton.jit
def _drop(
    keep: tl.tensor,
    edge: tl.tensor,
    live: tl.tensor,
    long: tl.tensor,
    short: tl.tensor,
    HEADS: tl.constexpr,
) -> tl.tuple:
    if keep is not None:
        keep_long, keep_short = _load_pair(keep + tl.program_id(1), edge, live, HEADS)
        long, short = long * keep_long, short * keep_short
    return long, short


@triton.jit
def _dot(row: tl.tensor, tile: tl.tensor) -> tl.tensor:
    return tl.sum(row * tile, 1, keep_dims=True)


@triton.jit
def _sum_rows(tile: tl.tensor) -> tl.tensor:
    return tl.sum(tile, 0, keep_dims=True)


@triton.jit
def _load(
    matrix: tl.tensor,
    row: tl.tensor,
    live: tl.tensor,
    channel: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """`matrix[row]`, for one row or a column of them. Zero where not `live`."""
    at = matrix + row.to(tl.int64) * WIDTH + channel
    return tl.load(at, (channel < WIDTH) & live, other=0.0).to(tl.float32)


@triton.jit
def _store(
    matrix: tl.tensor,
    row: tl.tensor,
    values: tl.tensor,
    channel: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    tl.store(matrix + row.to(tl.int64) * WIDTH + channel, values, channel < WIDTH)


@triton.jit
def _add(
    matrix: tl.tensor,
    row: tl.tensor,
    live: tl.tensor,
    values: tl.tensor,
    channel: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    # Relaxed ordering, so that threads do not stall on a popular row.
    at = matrix + row.to(tl.int64) * WIDTH + channel
    tl.atomic_add(at, values, (channel < WIDTH) & live, sem='relaxed')


@triton.jit
def _load_pair(
    pairs: tl.tensor, edge: tl.tensor, live: tl.tensor, HEADS: tl.constexpr
) -> tl.tuple:
    one = tl.load(pairs + 2 * edge * HEADS, live, other=0.0)
    other = tl.load(pairs + (2 * edge + 1) * HEADS, live, other=0.0)
    return one.to(tl.float32), other.to(tl.float32)


@triton.jit
def _store_pair(
    pairs: tl.tensor,
    edge: tl.tensor,
    live: tl.tensor,
    one: tl.tensor,
    other: tl.tensor,
    HEADS: tl.constexpr,
) -> None:
    tl.store(pairs + 2 * edge * HEADS, one, live)
    tl.store(pairs + (2 * edge + 1) * HEADS, other, live)
