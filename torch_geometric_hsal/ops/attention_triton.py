"""The Triton kernels of `recency_attention`.

The arrays are laid out as for the CPU kernels, and `keep` may be `None`. Inputs of
either precision are cast on load, and all that is computed or stored is float32.
A tile has a row for each of `EDGES` edges and `CHANNELS` columns, which is `WIDTH`
rounded up to a power of two.
"""

import triton
import triton.language as tl


@triton.jit
def forward(
    z_src: tl.tensor,
    z_dst: tl.tensor,
    rank_key: tl.tensor,
    rank_value: tl.tensor,
    ptr: tl.tensor,
    src: tl.tensor,
    keep: tl.tensor,
    alpha: tl.tensor,
    out: tl.tensor,
    LAST_RANK: tl.constexpr,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Writes `out` and the weights `alpha` for one node, reading each sender once."""
    n = tl.program_id(0).to(tl.int64)
    channel = tl.arange(0, CHANNELS)[None, :]
    start, end = tl.load(ptr + n), tl.load(ptr + n + 1)
    long = tl.full([1, CHANNELS], 0.0, tl.float32)
    short = tl.full([1, CHANNELS], 0.0, tl.float32)
    if end > start:
        query = _load(z_dst, n, True, channel, WIDTH) * WIDTH**-0.5
        latest = _load(z_src, tl.load(src + start), True, channel, WIDTH) * WIDTH**-0.5
        top_long = -float('inf')
        top_short = -float('inf')
        sum_long = 0.0
        sum_short = 0.0
        for first in range(start, end, EDGES):
            edge = first + tl.arange(0, EDGES)[:, None]
            live, rank = edge < end, tl.minimum(edge - start, LAST_RANK)
            z = _load(z_src, tl.load(src + edge, live), live, channel, WIDTH)
            key = z + _load(rank_key, rank, live, channel, WIDTH)
            logit_long, logit_short = _dot(query, key), _dot(latest, z)
            _store_pair(alpha, edge, live, logit_long, logit_short)

            w_long, top_long, fade_long = _exponentiate(logit_long, live, top_long)
            w_short, top_short, fade_short = _exponentiate(logit_short, live, top_short)
            sum_long = fade_long * sum_long + tl.sum(w_long)
            sum_short = fade_short * sum_short + tl.sum(w_short)
            w_long, w_short = _drop(keep, edge, live, w_long, w_short)
            value = z + _load(rank_value, rank, live, channel, WIDTH)
            long = fade_long * long + _sum_rows(w_long * value)
            short = fade_short * short + _sum_rows(w_short * z)
        long, short = long / sum_long, short / sum_short

        tl.debug_barrier()  # A logit may be read by another thread than wrote it.
        for first in range(start, end, 64):
            edges = first + tl.arange(0, 64)
            a_long, a_short = _load_pair(alpha, edges, edges < end)
            a_long = tl.exp(a_long - top_long) / sum_long
            a_short = tl.exp(a_short - top_short) / sum_short
            _store_pair(alpha, edges, edges < end, a_long, a_short)
    _store(out, 2 * n, long, channel, WIDTH)
    _store(out, 2 * n + 1, short, channel, WIDTH)


@triton.jit
def backward(
    grad_out: tl.tensor,
    out: tl.tensor,
    z_src: tl.tensor,
    z_dst: tl.tensor,
    rank_key: tl.tensor,
    rank_value: tl.tensor,
    ptr: tl.tensor,
    src: tl.tensor,
    keep: tl.tensor,
    alpha: tl.tensor,
    grad_src: tl.tensor,
    grad_dst: tl.tensor,
    factors: tl.tensor,
    LAST_RANK: tl.constexpr,
    WIDTH: tl.constexpr,
    CHANNELS: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Writes one node's `grad_dst` and `factors`, and adds to its senders' `grad_src`.

    All nodes use the same few rows of the rank tables, so adding to those here would
    make them queue. Instead, row `ptr[n] + r` of `factors` gets the multiples of
    `z_dst[n]` and `grad_out[2n]` that `backward_ranks` is to add to row `r`.
    """
    n = tl.program_id(0).to(tl.int64)
    channel = tl.arange(0, CHANNELS)[None, :]
    start, end = tl.load(ptr + n), tl.load(ptr + n + 1)
    grad_query = tl.full([1, CHANNELS], 0.0, tl.float32)
    if end > start:
        latest_sender = tl.load(src + start)
        query = _load(z_dst, n, True, channel, WIDTH)
        latest = _load(z_src, latest_sender, True, channel, WIDTH)
        g_long = _load(grad_out, 2 * n, True, channel, WIDTH)
        g_short = _load(grad_out, 2 * n + 1, True, channel, WIDTH)
        # Softmax's gradient subtracts a weighted mean, which `out` already holds.
        mean_long = tl.sum(g_long * _load(out, 2 * n, True, channel, WIDTH))
        mean_short = tl.sum(g_short * _load(out, 2 * n + 1, True, channel, WIDTH))
        grad_latest = tl.full([1, CHANNELS], 0.0, tl.float32)
        last_key = 0.0
        last_value = 0.0
        for first in range(start, end, EDGES):
            edge = first + tl.arange(0, EDGES)[:, None]
            live, rank = edge < end, tl.minimum(edge - start, LAST_RANK)
            sender = tl.load(src + edge, live)
            z = _load(z_src, sender, live, channel, WIDTH)
            a_long, a_short = _load_pair(alpha, edge, live)
            w_long, w_short = _drop(keep, edge, live, a_long, a_short)
            value = z + _load(rank_value, rank, live, channel, WIDTH)
            d_long = (w_long * _dot(g_long, value) - a_long * mean_long) * WIDTH**-0.5
            d_short = (w_short * _dot(g_short, z) - a_short * mean_short) * WIDTH**-0.5

            key = z + _load(rank_key, rank, live, channel, WIDTH)
            grad_query += _sum_rows(d_long * key)
            grad_latest += _sum_rows(d_short * z)
            in_long = d_long * query + w_long * g_long
            in_short = d_short * latest + w_short * g_short
            _add(grad_src, sender, live, in_long + in_short, channel, WIDTH)

            _store_pair(factors, edge, live & (rank < LAST_RANK), d_long, w_long)
            last_key += tl.sum(tl.where(rank == LAST_RANK, d_long, 0.0))
            last_value += tl.sum(tl.where(rank == LAST_RANK, w_long, 0.0))
        last = start + LAST_RANK
        _store_pair(factors, last, last < end, last_key, last_value)
        _add(grad_src, latest_sender, True, grad_latest, channel, WIDTH)
    _store(grad_dst, n, grad_query, channel, WIDTH)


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
    WIDTH: tl.constexpr,
    NODES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Adds the share of `NODES` nodes to one square of the rank tables' gradients."""
    offset = tl.arange(0, BLOCK)
    first_rank = tl.program_id(1) * BLOCK
    rank = first_rank + offset[:, None]
    channel = tl.program_id(2) * BLOCK + offset[None, :]
    key = tl.full([BLOCK, BLOCK], 0.0, tl.float32)
    value = tl.full([BLOCK, BLOCK], 0.0, tl.float32)
    for step in range(0, NODES, BLOCK):
        n = tl.program_id(0).to(tl.int64) * NODES + step + offset
        start = tl.load(ptr + n, n < num_dst, other=0)
        end = tl.load(ptr + n + 1, n < num_dst, other=0)
        edge = start[None, :] + rank
        live = (edge < end[None, :]) & (rank <= LAST_RANK)
        of_query, of_grad = _load_pair(factors, edge, live)
        reaches = (start + first_rank < end)[:, None]
        query = _load(z_dst, n[:, None], reaches, channel, WIDTH)
        g_long = _load(grad_out, 2 * n[:, None], reaches, channel, WIDTH)
        key = tl.dot(of_query, query, key, input_precision='ieee')
        value = tl.dot(of_grad, g_long, value, input_precision='ieee')
    _add(grad_key, rank, rank <= LAST_RANK, key, channel, WIDTH)
    _add(grad_value, rank, rank <= LAST_RANK, value, channel, WIDTH)


@triton.jit
def _exponentiate(logit: tl.tensor, live: tl.tensor, top: tl.tensor) -> tl.tuple:
    """A step of a running softmax: weights, the new top, and a factor for old sums."""
    logit = tl.where(live, logit, -float('inf'))
    new_top = tl.maximum(top, tl.max(logit))
    return tl.exp(logit - new_top), new_top, tl.exp(top - new_top)


@triton.jit
def _drop(
    keep: tl.tensor, edge: tl.tensor, live: tl.tensor, long: tl.tensor, short: tl.tensor
) -> tl.tuple:
    if keep is not None:
        keep_long, keep_short = _load_pair(keep, edge, live)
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
    # Relaxed, so that no thread waits for its turn at a popular row.
    at = matrix + row.to(tl.int64) * WIDTH + channel
    tl.atomic_add(at, values, (channel < WIDTH) & live, sem='relaxed')


@triton.jit
def _load_pair(pairs: tl.tensor, edge: tl.tensor, live: tl.tensor) -> tl.tuple:
    one = tl.load(pairs + 2 * edge, live, other=0.0)
    other = tl.load(pairs + 2 * edge + 1, live, other=0.0)
    return one.to(tl.float32), other.to(tl.float32)


@triton.jit
def _store_pair(
    pairs: tl.tensor, edge: tl.tensor, live: tl.tensor, one: tl.tensor, other: tl.tensor
) -> None:
    tl.store(pairs + 2 * edge, one, live)
    tl.store(pairs + 2 * edge + 1, other, live)
