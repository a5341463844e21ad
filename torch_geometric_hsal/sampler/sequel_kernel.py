"""The kernel of `SequelSampler`: Algorithm 1 of the paper.

Its rounds mark the nodes that belong to a sub-graph, and `_connect` then records them
with their edges. `Records.marks` has an entry for each user, and then for each item.
"""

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


class SubgraphOptions(NamedTuple):
    """The sampler's checked arguments.

    `fanout[hop]` has how many events a user and an item receive at that hop. If it has
    any rows, there are no rounds: all senders of those events join the sub-graph.
    """

    order: int
    items_per_user: int
    users_per_item: int
    new_users: int
    hops: int
    fanout: np.ndarray
    around_shared: bool


class Segments(NamedTuple):
    """A store's events (`main`), and a request's history as one more user (`tail`)."""

    main: EventIndex
    private: np.ndarray  # For each row of `main`; empty where none is.
    tail: EventIndex


class Seeds(NamedTuple):
    """The seeds: each is its `item`, or if that is -1, its `user`.

    A seed sees the rows `oldest` to `limit - 1`, except the events between its `user`
    and the item `label`, and the items released by `time`. An item's `user` may be -1.
    """

    user: np.ndarray
    item: np.ndarray
    oldest: np.ndarray
    limit: np.ndarray
    time: np.ndarray
    label: np.ndarray


class _View(NamedTuple):
    """One seed of `Seeds`, with what it may see."""

    user: int
    item: int
    oldest: int
    limit: int
    time: float
    label: int


#: The columns of `latest`, a list of one node's events: their other ends and rows.
NODE, ROW = range(2)
#: In place of the row of the event by which a node was reached.
SEED, BY_SERIES = -1, -2
#: With a fanout, this many earlier volumes are sampled with an item.
NUM_PREQUELS = 4


@kernel
def grow_subgraphs(
    events: Segments,
    items: Catalogue,
    options: SubgraphOptions,
    seeds: Seeds,
    first: int,
    stop: int,
    out: Records,
) -> bool:
    """Records the seeds `first` to `stop - 1`. Returns false if `out` is too small."""
    num_users, num_items = len(events.main.user_ptr), len(items.series)
    num_events = len(events.main.row) + len(events.tail.row)
    # These cost time and memory only as far as they are written to.
    most = min(num_events, max(options.items_per_user, options.users_per_item))
    latest = np.empty((most, 2), np.int32)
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
        if len(options.fanout) > 0:
            num_new = 0
        elif view.item < 0:
            out.marks[view.user], users[0], num_new = stamp, view.user, 1
        else:
            num_new = _admit_seed_item(
                events, items, options, view, stamp, out.marks, latest, users
            )
        # An item's own users are its first round. One hop needs no round at all.
        last_turn = options.order + 1 if options.hops > 1 else 0
        for turn in range(int(view.item >= 0), last_turn + 1):
            if turn == last_turn > 0 and options.hops == 2 and view.item < 0:
                break  # The last users' items are three hops from the seed.
            size = _admit_items(
                events,
                items,
                options,
                view,
                users[:num_new],
                stamp,
                out.marks,
                latest,
                frontier,
            )
            if size == 0 or turn == last_turn:
                break
            num_new = _admit_users(
                events, options, view, frontier[:size], stamp, out.marks, latest, users
            )
        if not _connect(events, items, options, view, k, stamp, latest, via, out):
            return False
    return True


@inner_kernel
def _latest_of_user(
    events: Segments, user: int, cap: int, view: _View, latest: np.ndarray
) -> int:
    """Lists a user's latest visible events, and returns their number."""
    main, tail = events.main, events.tail
    if user == len(main.user_ptr) - 1:
        size = min(cap, len(tail.row))
        for k in range(size):
            slot = len(tail.row) - 1 - k
            latest[k, NODE], latest[k, ROW] = tail.item[slot], len(main.row) + slot
        return size
    size, end = 0, history_end(main, user, view.limit)
    for slot in range(end - 1, main.user_ptr[user] - 1, -1):
        item, row = main.item[slot], main.row[slot]
        if size == cap or row < view.oldest:
            break
        if _is_visible(events.private, view, user, item, row):
            latest[size, NODE], latest[size, ROW] = item, row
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
def _latest_of_item(
    events: Segments, item: int, cap: int, view: _View, latest: np.ndarray
) -> int:
    """Lists an item's latest visible events, and returns their number."""
    main, tail, size = events.main, events.tail, 0
    if len(tail.row) > 0:
        size = min(cap, tail.item_ptr[item + 1] - tail.item_ptr[item])
        for k in range(size):
            row = len(main.row) + tail.item_row[tail.item_ptr[item + 1] - 1 - k]
            latest[k, NODE], latest[k, ROW] = view.user, row
    for at in range(item_end(main, item, view.limit) - 1, main.item_ptr[item] - 1, -1):
        user, row = main.item_user[at], main.item_row[at]
        if size == cap or row < view.oldest:
            break
        if _is_visible(events.private, view, user, item, row):
            latest[size, NODE], latest[size, ROW] = user, row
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
    options: SubgraphOptions,
    view: _View,
    stamp: int,
    marks: np.ndarray,
    latest: np.ndarray,
    users: np.ndarray,
) -> int:
    """Marks the seed item with its sequels and its users, and lists the users."""
    item_marks, size = marks[len(events.main.user_ptr) :], 0
    item_marks[view.item] = stamp
    for at in range(items.sequel_ptr[view.item], items.sequel_ptr[view.item + 1]):
        if items.release[items.sequel_item[at]] <= view.time:
            item_marks[items.sequel_item[at]] = stamp
    for k in range(
        _latest_of_item(events, view.item, options.users_per_item, view, latest)
    ):
        user = latest[k, NODE]
        if marks[user] < stamp:
            marks[user], users[size] = stamp, user
            size += 1
    return size


@inner_kernel
def _admit_items(
    events: Segments,
    items: Catalogue,
    options: SubgraphOptions,
    view: _View,
    users: np.ndarray,
    stamp: int,
    marks: np.ndarray,
    latest: np.ndarray,
    frontier: np.ndarray,
) -> int:
    """Marks the users' items and their sequels, and lists those that are new."""
    item_marks, size = marks[len(events.main.user_ptr) :], 0
    for user in users:
        for k in range(
            _latest_of_user(events, user, options.items_per_user, view, latest)
        ):
            item = latest[k, NODE]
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
    options: SubgraphOptions,
    view: _View,
    frontier: np.ndarray,
    stamp: int,
    marks: np.ndarray,
    latest: np.ndarray,
    users: np.ndarray,
) -> int:
    """Marks and lists the new users with the latest events on the frontier's items."""
    # Until it is admitted, a user's mark is its latest row, made negative.
    size = 0
    for item in frontier:
        for k in range(
            _latest_of_item(events, item, options.users_per_item, view, latest)
        ):
            user, negated = latest[k, NODE], ~latest[k, ROW]
            if 0 <= marks[user] < stamp:
                users[size] = user
                size += 1
            if marks[user] < stamp:
                marks[user] = min(marks[user], negated)
        if size // 2 > options.new_users:
            # An event before those of the users who are dropped need not be read.
            size, oldest = _keep_latest(users[:size], options.new_users, marks)
            view = _View(
                view.user, view.item, oldest, view.limit, view.time, view.label
            )
    if size > options.new_users:
        size = _keep_latest(users[:size], options.new_users, marks)[0]
    for user in users[:size]:
        marks[user] = stamp
    return size


@kernel
def _keep_latest(users: np.ndarray, count: int, marks: np.ndarray) -> tuple[int, int]:
    """Moves the `count` users with the lowest marks to the front, and unmarks the rest.

    Returns `count`, and the latest row of those who are dropped.
    """
    values, low, bar = np.empty(len(users), np.int32), 0, -1
    for k in range(len(users)):
        values[k] = marks[users[k]]
        low = min(low, values[k])
    # Bisects for the mark after the `count` lowest. `np.partition` would double the
    # time that this sampler takes to compile.
    while low < bar:
        middle, below = (low + bar) >> 1, 0
        for k in range(len(values)):
            below += values[k] <= middle
        low, bar = (low, middle) if below > count else (middle + 1, bar)
    kept = 0
    for user in users:
        users[kept] = user
        kept += marks[user] < bar
        marks[user] *= marks[user] < bar
    return kept, ~bar


@inner_kernel
def _connect(
    events: Segments,
    items: Catalogue,
    options: SubgraphOptions,
    view: _View,
    graph: int,
    stamp: int,
    latest: np.ndarray,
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
    by_hops, via[dst] = len(options.fanout) > 0, SEED

    while dst < num_nodes and nodes[dst, HOP] < options.hops:
        node, hop, is_user = nodes[dst, ID], nodes[dst, HOP], nodes[dst, TYPE] == USER
        first_sequel = num_sequels = 0
        cap = options.items_per_user if is_user else options.users_per_item
        cap = options.fanout[hop, nodes[dst, TYPE]] if by_hops else cap
        if is_user:
            own = view
            if options.around_shared and via[dst] >= 0:
                own = _view_around(events, node, via[dst], cap, view)
            num_events = _latest_of_user(events, node, cap, own, latest)
        else:
            num_events = _latest_of_item(events, node, cap, view, latest)
            first_sequel = items.sequel_ptr[node]
            num_sequels = items.sequel_ptr[node + 1] - first_sequel
        most = num_events + num_sequels + NUM_PREQUELS
        if max(num_nodes, num_edges) + most > len(nodes):
            return False
        # A volume that was reached through its series adds no further volumes.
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
                src, edge = latest[k, NODE], latest[k, ROW]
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
        if brings_series and hop + 1 < options.hops:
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
