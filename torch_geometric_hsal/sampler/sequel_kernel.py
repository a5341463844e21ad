"""Algorithm 1. A user's mark is at its id, and an item's follows those of the users."""

from typing import NamedTuple

import numpy as np

from .._jit import inner_kernel, kernel
from ..events.catalogue import Catalogue
from ..events.index import EventIndex, history_end, item_end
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
    """A `fanout` has the cap of users and of items at each hop, or else no rows.

    With one there are no rounds: whatever a node offers joins the sub-graph.
    """

    order: int
    items_per_user: int
    users_per_item: int
    new_users: int
    hops: int
    fanout: np.ndarray
    around_shared: bool


class Segments(NamedTuple):
    """A store's events, and those of one more user, whose rows follow them."""

    main: EventIndex
    private: np.ndarray  # For each row of `main`; empty where none is.
    tail: EventIndex


class Seeds(NamedTuple):
    """A seed sees the rows `oldest` to `limit - 1`.

    Hidden among them are its own events with the item `label`.
    It is its `item`, or if that is -1, its `user`. An item may have -1 as its user.
    """

    user: np.ndarray
    item: np.ndarray
    oldest: np.ndarray
    limit: np.ndarray
    time: np.ndarray
    label: np.ndarray


class _View(NamedTuple):
    """One of `Seeds`."""

    user: int
    item: int
    oldest: int
    limit: int
    time: float
    label: int


#: The columns of an event that a node offers: its other end, and its row.
NODE, ROW = range(2)
#: In place of the row of the event by which a node was reached.
SEED, BY_SERIES = -1, -2
#: With a fanout, an item brings so many earlier volumes.
NUM_PREQUELS = 4


@kernel
def grow_subgraphs(
    events: Segments,
    items: Catalogue,
    caps: Caps,
    seeds: Seeds,
    first: int,
    stop: int,
    out: Records,
) -> bool:
    """Records the sub-graphs of the seeds `first` to `stop - 1`, if there is room."""
    num_users, num_items = len(events.main.user_ptr), len(items.series)
    num_events = len(events.main.row) + len(events.tail.row)
    # These are touched only as far as they are used.
    most = min(num_events, max(caps.items_per_user, caps.users_per_item))
    offers = np.empty((most, 2), np.int32)
    frontier, users = np.empty(num_items, np.int32), np.empty(num_users, np.int32)
    via = np.empty(len(out.nodes), np.int32)
    for k in range(first, stop):
        view = _View(
            seeds.user[k],
            seeds.item[k],
            seeds.oldest[k],
            seeds.limit[k],
            seeds.time[k],
            seeds.label[k],
        )
        stamp = new_stamp(out.state, len(out.nodes))
        if len(caps.fanout) > 0:
            num_new = 0
        elif view.item < 0:
            out.marks[view.user], users[0], num_new = stamp, view.user, 1
        else:
            num_new = _admit_seed_item(
                events, items, caps, view, stamp, out.marks, offers, users
            )
        # An item's own users are its first round. One hop needs no round at all.
        last_turn = caps.order + 1 if caps.hops > 1 else 0
        for turn in range(int(view.item >= 0), last_turn + 1):
            size = _admit_items(
                events,
                items,
                caps,
                view,
                users[:num_new],
                stamp,
                out.marks,
                offers,
                frontier,
            )
            if size == 0 or turn == last_turn:
                break
            num_new = _admit_users(
                events, caps, view, frontier[:size], stamp, out.marks, offers, users
            )
        if not _connect(events, items, caps, view, k, stamp, offers, via, out):
            return False
    return True


@inner_kernel
def _offered_by_user(
    events: Segments, user: int, cap: int, view: _View, offers: np.ndarray
) -> int:
    """Lists a user's latest visible events, and returns their number."""
    main, tail = events.main, events.tail
    if user == len(main.user_ptr) - 1:
        size = min(cap, len(tail.row))
        for k in range(size):
            slot = len(tail.row) - 1 - k
            offers[k, NODE], offers[k, ROW] = tail.item[slot], len(main.row) + slot
        return size
    size, end = 0, history_end(main, user, view.limit)
    for slot in range(end - 1, main.user_ptr[user] - 1, -1):
        item, row = main.item[slot], main.row[slot]
        if size == cap or row < view.oldest:
            break
        if _is_visible(events.private, view, user, item, row):
            offers[size, NODE], offers[size, ROW] = item, row
            size += 1
    return size


@inner_kernel
def _view_around(events: Segments, user: int, row: int, cap: int, view: _View) -> _View:
    """The view that ends `cap // 2` of a user's visible events after that in `row`."""
    main, limit, left = events.main, row + 1, cap // 2
    for slot in range(history_end(main, user, limit), main.user_ptr[user + 1]):
        if left == 0 or main.row[slot] >= view.limit:
            break
        if _is_visible(events.private, view, user, main.item[slot], main.row[slot]):
            limit, left = main.row[slot] + 1, left - 1
    return _View(view.user, view.item, view.oldest, limit, view.time, view.label)


@inner_kernel
def _offered_by_item(
    events: Segments, item: int, cap: int, view: _View, offers: np.ndarray
) -> int:
    """The same for an item."""
    main, tail, size = events.main, events.tail, 0
    if len(tail.row) > 0:
        size = min(cap, tail.item_ptr[item + 1] - tail.item_ptr[item])
        for k in range(size):
            row = len(main.row) + tail.item_row[tail.item_ptr[item + 1] - 1 - k]
            offers[k, NODE], offers[k, ROW] = view.user, row
    for at in range(item_end(main, item, view.limit) - 1, main.item_ptr[item] - 1, -1):
        user, row = main.user[main.item_slot[at]], main.item_row[at]
        if size == cap or row < view.oldest:
            break
        if _is_visible(events.private, view, user, item, row):
            offers[size, NODE], offers[size, ROW] = user, row
            size += 1
    return size


@inner_kernel
def _is_visible(
    private: np.ndarray, view: _View, user: int, item: int, row: int
) -> bool:
    if user == view.user:
        return item != view.label
    return len(private) == 0 or not private[row]


@inner_kernel
def _admit_seed_item(
    events: Segments,
    items: Catalogue,
    caps: Caps,
    view: _View,
    stamp: int,
    marks: np.ndarray,
    offers: np.ndarray,
    users: np.ndarray,
) -> int:
    """Marks the seed item with its sequels and its users, and lists the users."""
    item_marks, size = marks[len(events.main.user_ptr) :], 0
    item_marks[view.item] = stamp
    for at in range(items.sequel_ptr[view.item], items.sequel_ptr[view.item + 1]):
        if items.release[items.sequel_item[at]] <= view.time:
            item_marks[items.sequel_item[at]] = stamp
    for k in range(
        _offered_by_item(events, view.item, caps.users_per_item, view, offers)
    ):
        user = offers[k, NODE]
        if marks[user] < stamp:
            marks[user], users[size] = stamp, user
            size += 1
    return size


@inner_kernel
def _admit_items(
    events: Segments,
    items: Catalogue,
    caps: Caps,
    view: _View,
    users: np.ndarray,
    stamp: int,
    marks: np.ndarray,
    offers: np.ndarray,
    frontier: np.ndarray,
) -> int:
    """Marks the users' items and their sequels, and lists those that are new."""
    item_marks, size = marks[len(events.main.user_ptr) :], 0
    for user in users:
        for k in range(
            _offered_by_user(events, user, caps.items_per_user, view, offers)
        ):
            item = offers[k, NODE]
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
    events: Segments,
    caps: Caps,
    view: _View,
    frontier: np.ndarray,
    stamp: int,
    marks: np.ndarray,
    offers: np.ndarray,
    users: np.ndarray,
) -> int:
    """Marks and lists the new users who took an item of the frontier last."""
    # Until it is admitted, a user's mark is its latest row, made negative.
    size = 0
    for item in frontier:
        for k in range(
            _offered_by_item(events, item, caps.users_per_item, view, offers)
        ):
            user, latest = offers[k, NODE], ~offers[k, ROW]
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
    events: Segments,
    items: Catalogue,
    caps: Caps,
    view: _View,
    graph: int,
    stamp: int,
    offers: np.ndarray,
    via: np.ndarray,
    out: Records,
) -> bool:
    """Records the marked nodes from the seed outwards, and the edges among them.

    With a fanout, it marks nodes as it meets them.
    """
    if not has_room(out, 1):
        return False
    nodes, edges, marks = out.nodes, out.edges, out.marks
    first_item = len(events.main.user_ptr)
    dst, num_edges = out.state[NUM_NODES], out.state[NUM_EDGES]
    seed_type, seed = (USER, view.user) if view.item < 0 else (ITEM, view.item)
    add_node(nodes, dst, seed_type, 0, seed, graph)
    marks[seed + first_item * seed_type], num_nodes = stamp + 1 + dst, dst + 1
    by_hops, via[dst] = len(caps.fanout) > 0, SEED

    while dst < num_nodes and nodes[dst, HOP] < caps.hops:
        node, hop, is_user = nodes[dst, ID], nodes[dst, HOP], nodes[dst, TYPE] == USER
        first_sequel = num_sequels = 0
        cap = caps.items_per_user if is_user else caps.users_per_item
        cap = caps.fanout[hop, nodes[dst, TYPE]] if by_hops else cap
        if is_user:
            own = view
            if caps.around_shared and via[dst] >= 0:
                own = _view_around(events, node, via[dst], cap, view)
            num_events = _offered_by_user(events, node, cap, own, offers)
        else:
            num_events = _offered_by_item(events, node, cap, view, offers)
            first_sequel = items.sequel_ptr[node]
            num_sequels = items.sequel_ptr[node + 1] - first_sequel
        most = num_events + num_sequels + NUM_PREQUELS
        if max(num_nodes, num_edges) + most > len(nodes):
            return False
        # A volume that only its series brought in brings no further ones.
        brings_series = by_hops and not is_user and via[dst] != BY_SERIES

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
            else:
                relation = REV_INTERACTS if is_user else INTERACTS
                src, edge = offers[k, NODE], offers[k, ROW]
            src_type = USER if relation == INTERACTS else ITEM
            mark = src + first_item * src_type
            admits = brings_series if relation == SEQUEL_OF else by_hops
            if marks[mark] == stamp or (admits and marks[mark] < stamp):
                add_node(nodes, num_nodes, src_type, hop + 1, src, graph)
                via[num_nodes] = BY_SERIES if relation == SEQUEL_OF else edge
                num_nodes += 1
                marks[mark] = stamp + num_nodes
            if marks[mark] > stamp:
                add_edge(
                    edges, num_edges, relation, hop, edge, marks[mark] - stamp - 1, dst
                )
                num_edges += 1

        # An earlier volume is joined to this one by the edge that it receives next.
        if brings_series and hop + 1 < caps.hops:
            place = items.series_place[node]
            for src in items.by_series[max(place - NUM_PREQUELS, 0) : place]:
                is_new = marks[first_item + src] < stamp
                if is_new and _is_prequel(items, src, node, view.time):
                    add_node(nodes, num_nodes, ITEM, hop + 1, src, graph)
                    via[num_nodes] = BY_SERIES
                    num_nodes += 1
                    marks[first_item + src] = stamp + num_nodes
        dst += 1
    out.state[NUM_NODES], out.state[NUM_EDGES] = num_nodes, num_edges
    return True


@inner_kernel
def _is_prequel(items: Catalogue, earlier: int, item: int, time: float) -> bool:
    """Whether `earlier` receives a sequel edge from `item`, and both are out."""
    for at in range(items.sequel_ptr[earlier], items.sequel_ptr[earlier + 1]):
        if items.sequel_item[at] == item:
            return max(items.release[earlier], items.release[item]) <= time
    return False
