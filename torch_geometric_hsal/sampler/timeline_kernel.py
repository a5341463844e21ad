"""The kernel of `TimelineSampler`.

A slot is an event's place in the index by user. `Records.marks` has an entry for each
item, as a sequel, and then two for each slot of the present run: its user and its item.
"""

from typing import NamedTuple

import numpy as np

from .._jit import bare_kernel, inner_kernel
from ..events.catalogue import Catalogue
from ..events.schema import LONGEST_WAIT, NUM_GAPS
from .records import (
    HOP,
    INTERACTS,
    ITEM,
    NUM_EDGES,
    NUM_NODE_COLUMNS,
    NUM_NODES,
    REV_INTERACTS,
    SEQUEL_OF,
    TYPE,
    USER,
    Records,
    add_edge,
    add_node,
    has_room,
    new_stamp,
)

#: Further columns of a node's record. A leaf has no `SLOT`, which is then -1.
ITEM_ID, GAP, SLOT, NUM_COLUMNS = range(NUM_NODE_COLUMNS, NUM_NODE_COLUMNS + 4)


class TimelineOptions(NamedTuple):
    """The sampler's checked arguments."""

    items_per_user: int
    hops: int
    sequels: bool
    time_unit: int


class Slots(NamedTuple):
    """The `item` and the `row` of each slot, and the `time` of each row."""

    item: np.ndarray
    row: np.ndarray
    time: np.ndarray


class Runs(NamedTuple):
    """The seeds, grouped into runs that each share one timeline.

    Run `g` has the seeds `run_ptr[g]` to `run_ptr[g + 1] - 1`, all of one user. A
    seed's history is the slots `start` to `end - 1`.
    """

    user: np.ndarray
    start: np.ndarray
    end: np.ndarray
    run_ptr: np.ndarray


class _Run(NamedTuple):
    user: int
    first_slot: int
    graph: int
    stamp: int
    time_unit: int
    first_mark: int  # Slot s has the marks first_mark + 2s + USER or ITEM.


@bare_kernel
def grow_timelines(
    slots: Slots,
    items: Catalogue,
    options: TimelineOptions,
    runs: Runs,
    first: int,
    stop: int,
    out: Records,
) -> bool:
    """Records the runs `first` to `stop - 1`. Returns false if `out` is too small."""
    run_ptr, end = runs.run_ptr, runs.end
    for graph in range(first, stop):
        owner, first_slot = runs.user[run_ptr[graph]], runs.start[run_ptr[graph]]
        stamp = new_stamp(out.state, len(out.nodes))
        first_mark = len(items.series) - 2 * first_slot
        run = _Run(owner, first_slot, graph, stamp, options.time_unit, first_mark)
        if not has_room(out, run_ptr[graph + 1] - run_ptr[graph]):
            return False
        dst = out.state[NUM_NODES]
        for seed in range(run_ptr[graph], run_ptr[graph + 1]):
            if end[seed] > first_slot:
                _add_event(slots, run, USER, 0, end[seed] - 1, out)
            else:
                _add_leaf(USER, 0, owner, -1, graph, out)
        while dst < out.state[NUM_NODES] and out.nodes[dst, HOP] < options.hops:
            if out.nodes[dst, SLOT] >= 0:
                if out.nodes[dst, TYPE] == USER:
                    fits = _feed_user(slots, options, run, dst, out)
                else:
                    fits = _feed_item(slots, items, options, run, dst, out)
                if not fits:
                    return False
            dst += 1
    return True


@inner_kernel
def _feed_user(
    slots: Slots, options: TimelineOptions, run: _Run, dst: int, out: Records
) -> bool:
    hop, slot = out.nodes[dst, HOP], out.nodes[dst, SLOT]
    count = min(options.items_per_user, slot + 1 - run.first_slot)
    if not has_room(out, count):
        return False
    # The oldest first, so that the nodes of a run stand in their order.
    for event in range(slot + 1 - count, slot + 1):
        if out.marks[run.first_mark + 2 * event + ITEM] <= run.stamp:
            _add_event(slots, run, ITEM, hop + 1, event, out)
    at = out.state[NUM_EDGES]
    for rank in range(count):
        event = slot - rank
        src = out.marks[run.first_mark + 2 * event + ITEM] - run.stamp - 1
        add_edge(out.edges, at + rank, REV_INTERACTS, hop, slots.row[event], src, dst)
    out.state[NUM_EDGES] += count
    return True


@inner_kernel
def _feed_item(
    slots: Slots,
    items: Catalogue,
    options: TimelineOptions,
    run: _Run,
    dst: int,
    out: Records,
) -> bool:
    hop, slot = out.nodes[dst, HOP], out.nodes[dst, SLOT]
    item, marks = slots.item[slot], out.marks
    first_sequel = items.sequel_ptr[item]
    num_sequels = (items.sequel_ptr[item + 1] - first_sequel) * options.sequels
    if not has_room(out, 1 + num_sequels):
        return False

    mark = run.first_mark + 2 * slot + USER
    if marks[mark] <= run.stamp:
        _add_event(slots, run, USER, hop + 1, slot, out)
    _link(INTERACTS, hop, slots.row[slot], marks[mark] - run.stamp - 1, dst, out)

    for at in range(first_sequel, first_sequel + num_sequels):
        sequel = items.sequel_item[at]
        if items.release[sequel] <= _time(slots, slot):
            if marks[sequel] <= run.stamp:
                src = _add_leaf(ITEM, hop + 1, sequel, sequel, run.graph, out)
                marks[sequel] = run.stamp + 1 + src
            src = marks[sequel] - run.stamp - 1
            _link(SEQUEL_OF, hop, items.sequel_edge[at], src, dst, out)
    return True


@inner_kernel
def _add_event(
    slots: Slots, run: _Run, node_type: int, hop: int, slot: int, out: Records
) -> None:
    node_id = run.user if node_type == USER else slots.item[slot]
    at = _add_leaf(node_type, hop, node_id, slots.item[slot], run.graph, out)
    out.marks[run.first_mark + 2 * slot + node_type] = run.stamp + 1 + at
    out.nodes[at, SLOT] = slot
    if slot > run.first_slot:
        earlier, later = slots.time[slots.row[slot - 1]], slots.time[slots.row[slot]]
        waited = _log2_wait(earlier, later, run.time_unit)
        out.nodes[at, GAP] = 1 + int(waited) if waited < NUM_GAPS - 2 else NUM_GAPS - 1


@inner_kernel
def _log2_wait(earlier: float, later: float, unit: int) -> float:
    """`log2(1 + (later - earlier) / unit)`, from 0 to about 32.

    The times are subtracted first and in their own type, as a float rounds those from
    2**53 up. `LONGEST_WAIT` keeps the difference of two integers from overflowing.
    """
    wait = later - max(earlier, later - LONGEST_WAIT * unit)
    return np.log2(1.0 + max(wait, 0) / unit)


@inner_kernel
def _time(slots: Slots, slot: int) -> float:
    return float(slots.time[slots.row[slot]])


@inner_kernel
def _add_leaf(
    node_type: int, hop: int, node_id: int, item: int, graph: int, out: Records
) -> int:
    at = out.state[NUM_NODES]
    out.state[NUM_NODES] += 1
    add_node(out.nodes, at, node_type, hop, node_id, graph)
    out.nodes[at, ITEM_ID], out.nodes[at, GAP], out.nodes[at, SLOT] = item, 0, -1
    return at


@inner_kernel
def _link(relation: int, hop: int, edge: int, src: int, dst: int, out: Records) -> None:
    add_edge(out.edges, out.state[NUM_EDGES], relation, hop, edge, src, dst)
    out.state[NUM_EDGES] += 1
