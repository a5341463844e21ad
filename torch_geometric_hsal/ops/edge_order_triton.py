"""Triton kernels that sort edges by receiver, then latest first.

The host cannot learn whether the edges are in order without waiting for the device.
So it launches all three kernels, and the last two return at once if the first found
nothing out of order. Each program takes `EDGES` edges.
"""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=['num_edges', 'num_src', 'num_dst'])
def count_edges(
    senders: tl.tensor,
    receivers: tl.tensor,
    ordinals: tl.tensor,
    src: tl.tensor,
    degree: tl.tensor,
    invalid: tl.tensor,
    unsorted: tl.tensor,
    num_edges: int,
    num_src: int,
    num_dst: int,
    EDGES: tl.constexpr,
) -> None:
    """Copies the senders to `src`, adds to `degree`, and raises the two flags."""
    edge = _own_edges(EDGES)
    live = edge < num_edges
    sender, sender_exists = _load_nodes(senders + edge, live, num_src)
    node, node_exists = _load_nodes(receivers + edge, live, num_dst)
    tl.store(src + edge, sender.to(tl.int32), live)
    _flag(invalid, live & ~(sender_exists & node_exists))

    has_before, has_after = live & (edge > 0), edge + 1 < num_edges
    before, _ = _load_nodes(receivers + edge - 1, has_before, num_dst)
    after, _ = _load_nodes(receivers + edge + 1, has_after, num_dst)
    later = tl.load(ordinals + edge, live) > tl.load(ordinals + edge - 1, has_before)
    _flag(unsorted, has_before & ((node < before) | ((node == before) & later)))

    # A run of edges into one node is counted from its two ends, not edge by edge.
    opens, closes = ~has_before | (node != before), ~has_after | (node != after)
    length = tl.where(closes, edge + 1, 0) - tl.where(opens, edge, 0)
    tl.atomic_add(degree + node, length, live & (opens | closes), sem='relaxed')


@triton.jit(do_not_specialize=['num_edges', 'num_dst'])
def group_edges(
    receivers: tl.tensor,
    ptr: tl.tensor,
    degree: tl.tensor,
    unsorted: tl.tensor,
    grouped: tl.tensor,
    num_edges: int,
    num_dst: int,
    EDGES: tl.constexpr,
) -> None:
    """Lists each node's edges in `grouped`, in no order. Counts `degree` down to 0."""
    if tl.load(unsorted) != 0:
        edge = _own_edges(EDGES)
        live = edge < num_edges
        node, _ = _load_nodes(receivers + edge, live, num_dst)
        left = tl.atomic_add(degree + node, -1, live, sem='relaxed')
        tl.store(grouped + tl.load(ptr + node) + left - 1, edge, live)


@triton.jit(do_not_specialize=['num_edges', 'num_src', 'num_dst'])
def rank_edges(
    senders: tl.tensor,
    receivers: tl.tensor,
    ordinals: tl.tensor,
    ptr: tl.tensor,
    unsorted: tl.tensor,
    grouped: tl.tensor,
    src: tl.tensor,
    e_id: tl.tensor,
    num_edges: int,
    num_src: int,
    num_dst: int,
    EDGES: tl.constexpr,
    RIVALS: tl.constexpr,
) -> None:
    """Writes each edge's sender to its sorted place in `src`, and its id in `e_id`.

    An edge's rank is the number of later edges in its group. Counting them is
    quadratic in the degree, but takes one launch, in which many programs share a
    large group. `e_id` may be `None`.
    """
    if tl.load(unsorted) != 0:
        slot = _own_edges(EDGES)
        live = slot < num_edges
        edge = tl.load(grouped + tl.minimum(slot, num_edges - 1))
        node, _ = _load_nodes(receivers + edge, True, num_dst)
        ordinal = tl.load(ordinals + edge)
        start, end = tl.load(ptr + node), tl.load(ptr + node + 1)

        rank = tl.zeros([EDGES], tl.int64)
        stop = tl.max(end)
        for first in range(tl.min(start), stop, RIVALS):
            place = first + tl.arange(0, RIVALS)[None, :]
            rival = tl.load(grouped + place, place < stop, other=0)
            rival_ordinal = tl.load(ordinals + rival)
            wins_tie = (rival_ordinal == ordinal[:, None]) & (rival < edge[:, None])
            later = (rival_ordinal > ordinal[:, None]) | wins_tie
            in_group = (start[:, None] <= place) & (place < end[:, None])
            rank += tl.sum((later & in_group).to(tl.int32), 1)
        sender, _ = _load_nodes(senders + edge, live, num_src)
        tl.store(src + start + rank, sender.to(tl.int32), live)
        if e_id is not None:
            tl.store(e_id + start + rank, edge, live)


@triton.jit
def _own_edges(EDGES: tl.constexpr) -> tl.tensor:
    return tl.program_id(0).to(tl.int64) * EDGES + tl.arange(0, EDGES)


@triton.jit
def _load_nodes(at: tl.tensor, live: tl.tensor, size: int) -> tl.tuple:
    """Node numbers, with 0 for those that do not exist, and which do."""
    node = tl.load(at, live, other=0)
    exists = (node >= 0) & (node < size)
    return tl.where(exists, node, 0), exists


@triton.jit
def _flag(flag: tl.tensor, found: tl.tensor) -> None:
    tl.store(flag, 1, tl.max(found.to(tl.int32)) > 0)
