"""The paper's Algorithm 1 and the timeline graph, with sets and loops.

It shares no code with the package.
"""

import math
from typing import NamedTuple

INTERACTS = ('user', 'interacts', 'item')
REV_INTERACTS = ('item', 'rev_interacts', 'user')
SEQUEL_OF = ('item', 'sequel_of', 'item')


class Event(NamedTuple):
    ordinal: int
    time: int
    user: int
    item: int
    edge: int
    private: bool


class Graph(NamedTuple):
    """Sets of nodes, and of edges `(relation, source, receiver, edge id)`."""

    users: set
    items: set
    edges: set


def events_of(data):
    """All events, oldest first."""
    store = data[INTERACTS]
    size = store.num_edges
    private = store.private.tolist() if 'private' in store else [False] * size
    columns = (store.ordinal.tolist(), store.time.tolist(), *store.edge_index.tolist())
    return sorted(map(Event, *columns, range(size), private))


def is_out(data, item, time):
    return 'release' not in data['item'] or data['item'].release[item].item() <= time


def sequels_at(data, item, time):
    """Pairs of a sequel that is out, and its edge."""
    later, earlier = data[SEQUEL_OF].edge_index.numpy()
    pairs = {(int(later[e]), int(e)) for e in (earlier == item).nonzero()[0]}
    return {(j, edge) for j, edge in pairs if is_out(data, j, time)}


def latest(events, cap):
    return sorted(events, reverse=True)[: None if cap == -1 else cap]


def literal_subgraph(
    data,
    user,
    when,
    order=0,
    max_items_per_user=-1,
    max_users_per_item=-1,
    max_new_users=-1,
    window=None,
    time_attr='time',
    hidden=(),
    item=None,
    now=None,
):
    """The sub-graph of `user` at `when`, without the events whose edge is `hidden`.

    With an `item`, it is that item's sub-graph as the user, or nobody, sees it.
    Sequels are those out at `now`, by default the time of `when`.
    """
    past = [e for e in events_of(data) if getattr(e, time_attr) <= when]
    if now is None:
        last = max([-math.inf] + [e.time for e in past])
        now = when if time_attr == 'time' else last
    visible = [
        e
        for e in past
        if (window is None or getattr(e, time_attr) >= when - window)
        and (e.user == user or not e.private)
        and e.edge not in hidden
    ]

    def offered_by_user(u):
        return latest([e for e in visible if e.user == u], max_items_per_user)

    def offered_by_item(i):
        return latest([e for e in visible if e.item == i], max_users_per_item)

    def items_with_sequels(users):
        taken = {e.item for u in users for e in offered_by_user(u)}
        return taken | {j for i in taken for j, _ in sequels_at(data, i, now)}

    users, items = {user}, set()
    if item is not None:
        users = {e.user for e in offered_by_item(item)}
        items = {item} | {j for j, _ in sequels_at(data, item, now)}
    frontier = items_with_sequels(users) - items
    items |= frontier
    for _ in range(order + (item is None)):
        offers = [e for i in frontier for e in offered_by_item(i)]
        new_users = set()
        for e in latest(offers, -1):
            if e.user not in users and len(new_users) != max_new_users:
                new_users.add(e.user)
        if not new_users:
            break
        frontier = items_with_sequels(new_users) - items
        users, items = users | new_users, items | frontier
        if not frontier:
            break

    edges = set()
    for u in users:
        for e in offered_by_user(u):
            if e.item in items:
                edges.add((REV_INTERACTS, e.item, u, e.edge))
    for i in items:
        for e in offered_by_item(i):
            if e.user in users:
                edges.add((INTERACTS, e.user, i, e.edge))
        for j, edge in sequels_at(data, i, now):
            if j in items:
                edges.add((SEQUEL_OF, j, i, edge))
    return Graph(users, items, edges)


def view_of_link(events, link, time_attr):
    """Arguments of `literal_subgraph` for an event as a link. Times are whole."""
    if time_attr is not None:
        return {'when': getattr(link, time_attr) - 1, 'now': link.time - 1}
    same = {e.edge for e in events if (e.user, e.item) == (link.user, link.item)}
    return {'when': max(e.time for e in events), 'hidden': same}


def nodes_to_the_letter(data, user, time, order):
    """The users and items if a round that finds no user ends before adding sequels."""
    past = [e for e in events_of(data) if e.time <= time]

    def taken_by(users):
        return {e.item for e in past if e.user in users}

    def with_sequels(items):
        return items | {j for i in items for j, _ in sequels_at(data, i, time)}

    users, items = {user}, taken_by({user})
    frontier = with_sequels(items)
    for _ in range(order + 1):
        new_users = {e.user for e in past if e.item in frontier} - users
        if not new_users:
            break
        items = items | frontier
        frontier = with_sequels(taken_by(new_users)) - items
        users, items = users | new_users, items | frontier
        if not frontier:
            break
    return users, items


class Node(NamedTuple):
    """A node of a timeline. `event` is an edge id; a sequel has none."""

    kind: str
    n_id: int
    item_id: int
    gap: int = 0
    event: int | None = None


def literal_timeline(data, user, cutoff, max_items_per_user):
    """The seed, and for each node a list of `(relation, source, edge id)`."""
    own = [e for e in events_of(data) if e.user == user and e.ordinal <= cutoff]
    if not own:
        return Node('user', user, -1), {}

    user_nodes, item_nodes, into = [], [], {}
    for k, e in enumerate(own):
        gap = 1 + int(math.log2(1 + e.time - own[k - 1].time)) if k else 0
        user_nodes.append(Node('user', user, e.item, gap, e.edge))
        item_nodes.append(Node('item', e.item, e.item, gap, e.edge))

    for k, e in enumerate(own):
        into[user_nodes[k]] = [
            (REV_INTERACTS, item_nodes[j], own[j].edge)
            for j in latest(range(k + 1), max_items_per_user)
        ]
        into[item_nodes[k]] = sources = [(INTERACTS, user_nodes[k], e.edge)]
        for j, edge in sequels_at(data, e.item, e.time):
            sources.append((SEQUEL_OF, Node('item', j, j), edge))
    return user_nodes[-1], into
