"""Algorithm 1. A user's mark is at its id, and an item's follows those of the users."""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel, kernel
from ..data.index import Catalogue, Log, history_end, takers_end
from .records import (
    HOP,
    ID,
    INTERACTS,
    ITEM,
    NUM_EDGES,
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


class Caps(NamedTuple):
    order: int
    items_per_user: int
    users_per_item: int
    new_users: int
    hops: int


class Seeds(NamedTuple):
    """What each seed may see: none of its events with `label` from `label_from` on."""

    user: np.ndarray
    oldest: np.ndarray
    cutoff: np.ndarray
    time: np.ndarray
    label: np.ndarray
    label_from: np.ndarray


class _View(NamedTuple):
    """One of `Seeds`."""

    user: int
    oldest: int
    cutoff: int
    time: float
    label: int
    label_from: int


@kernel
def grow_subgraphs(
    log: Log,
    items: Catalogue,
    caps: Caps,
    seeds: Seeds,
    first: int,
    stop: int,
    out: Records,
) -> bool:
    """Records the sub-graphs of the seeds `first` to `stop - 1`, if there is room."""
    num_users, num_items = len(log.user_ptr) - 1, len(items.series)
    # These are touched only as far as they are used.
    slots = np.empty(
        min(len(log.item), max(caps.items_per_user, caps.users_per_item)), np.int32
    )
    frontier, users = np.empty(num_items, np.int32), np.empty(num_users, np.int32)
    for k in range(first, stop):
        view = _View(
            seeds.user[k],
            seeds.oldest[k],
            seeds.cutoff[k],
            seeds.time[k],
            seeds.label[k],
            seeds.label_from[k],
        )
        stamp = new_stamp(out.state, len(out.nodes))
        out.marks[view.user], users[0], num_new = stamp, view.user, 1
        for turn in range(caps.order + 2):
            size = _admit_items(
                log,
                items,
                caps,
                view,
                users[:num_new],
                stamp,
                out.marks,
                slots,
                frontier,
            )
            if size == 0 or turn > caps.order:
                break
            num_new = _admit_users(
                log, caps, view, frontier[:size], stamp, out.marks, slots, users
            )
        if not _connect(log, items, caps, view, k, stamp, slots, out):
            return False
    return True


@inner_kernel
def _offered_by_user(
    log: Log, user: int, cap: int, view: _View, slots: np.ndarray
) -> int:
    """Lists the slots of a user's latest visible events, and returns their number."""
    size, own = 0, user == view.user
    for slot in range(
        history_end(log, user, view.cutoff) - 1, log.user_ptr[user] - 1, -1
    ):
        if size == cap or log.ordinal[slot] < view.oldest:
            break
        is_label = (log.item[slot] == view.label) & (
            log.ordinal[slot] >= view.label_from
        )
        if not (is_label if own else log.private[slot]):
            slots[size] = slot
            size += 1
    return size


@inner_kernel
def _offered_by_item(
    log: Log, item: int, cap: int, view: _View, slots: np.ndarray
) -> int:
    """The same for an item."""
    size = 0
    for at in range(takers_end(log, item, view.cutoff) - 1, log.item_ptr[item] - 1, -1):
        slot, ordinal = log.taker_slot[at], log.taker_ordinal[at]
        if size == cap or ordinal < view.oldest:
            break
        is_label = (item == view.label) & (ordinal >= view.label_from)
        if not (is_label if log.user[slot] == view.user else log.private[slot]):
            slots[size] = slot
            size += 1
    return size


@inner_kernel
def _admit_items(
    log: Log,
    items: Catalogue,
    caps: Caps,
    view: _View,
    users: np.ndarray,
    stamp: int,
    marks: np.ndarray,
    slots: np.ndarray,
    frontier: np.ndarray,
) -> int:
    """Marks the users' items and their sequels, and lists those that are new."""
    item_marks, size = marks[len(log.user_ptr) - 1 :], 0
    for user in users:
        for k in range(_offered_by_user(log, user, caps.items_per_user, view, slots)):
            item = log.item[slots[k]]
            if item_marks[item] < stamp:
                item_marks[item], frontier[size] = stamp, item
                size += 1
            for at in range(items.sequel_ptr[item], items.sequel_ptr[item + 1]):
                sequel = items.sequel_item[at]
                if item_marks[sequel] < stamp and items.release[sequel] <= view.time:
                    item_marks[sequel], frontier[size] = stamp, sequel
                    size += 1
    return size


@kernel
def _admit_users(
    log: Log,
    caps: Caps,
    view: _View,
    frontier: np.ndarray,
    stamp: int,
    marks: np.ndarray,
    slots: np.ndarray,
    users: np.ndarray,
) -> int:
    """Marks and lists the new users who took an item of the frontier last."""
    # Until it is admitted, a user's mark is its latest ordinal, made negative.
    size = 0
    for item in frontier:
        for k in range(_offered_by_item(log, item, caps.users_per_item, view, slots)):
            user, latest = log.user[slots[k]], ~log.ordinal[slots[k]]
            if 0 <= marks[user] < stamp:
                users[size] = user
                size += 1
            if marks[user] < stamp:
                marks[user] = min(marks[user], latest)
    bar = 0
    if size > caps.new_users:
        bar = np.partition(marks[users[:size]], caps.new_users)[caps.new_users]
    admitted = 0
    for user in users[:size]:
        marks[user] = stamp if marks[user] < bar else 0
        users[admitted] = user
        admitted += marks[user] == stamp
    return admitted


@inner_kernel
def _connect(
    log: Log,
    items: Catalogue,
    caps: Caps,
    view: _View,
    graph: int,
    stamp: int,
    slots: np.ndarray,
    out: Records,
) -> bool:
    """Records the marked nodes from the seed outwards, and the edges among them."""
    if not has_room(out, 1):
        return False
    nodes, edges, marks = out.nodes, out.edges, out.marks
    first_item = len(log.user_ptr) - 1
    dst, num_edges = out.state[NUM_NODES], out.state[NUM_EDGES]
    add_node(nodes, dst, USER, 0, view.user, graph)
    marks[view.user], num_nodes = stamp + 1 + dst, dst + 1

    while dst < num_nodes and nodes[dst, HOP] < caps.hops:
        node, hop, is_user = nodes[dst, ID], nodes[dst, HOP], nodes[dst, TYPE] == USER
        first_sequel = num_sequels = 0
        if is_user:
            num_events = _offered_by_user(log, node, caps.items_per_user, view, slots)
        else:
            num_events = _offered_by_item(log, node, caps.users_per_item, view, slots)
            first_sequel = items.sequel_ptr[node]
            num_sequels = items.sequel_ptr[node + 1] - first_sequel
        if max(num_nodes, num_edges) + num_events + num_sequels > len(nodes):
            return False

        for k in range(num_events + num_sequels):
            if k >= num_events:
                at = first_sequel + k - num_events
                relation, src, edge = (
                    SEQUEL_OF,
                    items.sequel_item[at],
                    items.sequel_edge[at],
                )
                if items.release[src] > view.time:
                    continue
            elif is_user:
                relation, src, edge = (
                    REV_INTERACTS,
                    log.item[slots[k]],
                    log.edge[slots[k]],
                )
            else:
                relation, src, edge = INTERACTS, log.user[slots[k]], log.edge[slots[k]]
            src_type = USER if relation == INTERACTS else ITEM
            mark = src + first_item * src_type
            if marks[mark] == stamp:
                add_node(nodes, num_nodes, src_type, hop + 1, src, graph)
                num_nodes += 1
                marks[mark] += num_nodes
            if marks[mark] > stamp:
                add_edge(
                    edges, num_edges, relation, hop, edge, marks[mark] - stamp - 1, dst
                )
                num_edges += 1
        dst += 1
    out.state[NUM_NODES], out.state[NUM_EDGES] = num_nodes, num_edges
    return True
