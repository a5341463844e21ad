from functools import cached_property, partial

import numpy as np
from torch_geometric.typing import EdgeType, NodeType

from .._jit import count_parts
from ..data.from_graph import Events
from ..events.histories import Histories
from ..events.store import END, EventStore
from .arguments import check_cap, check_count
from .base import EventSampler, Label, TimeAttr
from .neighbors import NumNeighbors
from .records import NUM_NODE_COLUMNS, Records, assemble
from .relation import Link, Views
from .sample import Sample
from .sequel_kernel import Caps, Seeds, Segments, grow_subgraphs


class SequelSampler(EventSampler):
    """Algorithm 1 of the paper: one sequel-aware sub-graph for each user and time.

    It starts from the user's items and their sequels. Each round then adds users who
    took the newest items, with their items and sequels. A node receives those of the
    events it offers whose other end is in the sub-graph. A cap of -1 means none.

    It works in :class:`NextItemLoader` and in PyG's `NodeLoader` and `LinkLoader`.
    There, a link sees only what is strictly before its time, and the items to score
    are extra nodes without edges, so that they never change a user's sub-graph.

    A `NodeLoader`'s seeds may be items. An item starts from its sequels and the users
    of the events that it offers, with their items and sequels; `order` rounds follow.

    Args:
        data: A sequel graph.
        order: There are `order + 1` rounds.
        max_items_per_user: A user offers this many of its latest events.
        max_users_per_item: An item offers this many of its latest events.
        max_new_users: A round admits this many users, those with the latest event.
        window: If given, events older than this, in units of `time_attr`, are hidden.
        time_attr: What a seed's time is compared with: `'time'` or `'ordinal'`.
        num_hops: If given, leave out what needs more hops to reach the seed. With
            a network's number of layers, this saves time and changes no score.
        edge_type: The events, where the graph has several behaviours.
        num_neighbors: For other relations, how many of its latest edges each node
            receives: one number, or a dict by edge type that covers the reverse types
            too. Edges with a `time` are never later than the seed.
        item_subgraphs: Whether each item that a `LinkLoader` scores is a seed too,
            with a separate sub-graph from before the link's time.

    Example:
        >>> from torch_geometric.loader import NodeLoader
        >>> from torch_geometric_hsal import build_graph
        >>> data, _ = build_graph({'user': [0, 1, 1], 'item': [0, 0, 1]})
        >>> loader = NodeLoader(data, SequelSampler(data), input_nodes='user')
        >>> next(iter(loader))['item'].n_id
        tensor([0, 1])
    """

    def __init__(
        self,
        data: Events,
        order: int = 0,
        max_items_per_user: int = 50,
        max_users_per_item: int = 50,
        max_new_users: int = 50,
        *,
        window: float | None = None,
        time_attr: TimeAttr = 'time',
        num_hops: int | None = None,
        edge_type: EdgeType | None = None,
        num_neighbors: NumNeighbors = None,
        item_subgraphs: bool = False,
    ) -> None:
        super().__init__(data, time_attr, edge_type, num_neighbors)
        self.order = order
        self.max_items_per_user = max_items_per_user
        self.max_users_per_item = max_users_per_item
        self.max_new_users = max_new_users
        self.window = window
        self.num_hops = num_hops
        self.item_subgraphs = bool(item_subgraphs)
        self._no_tail = self.store.segment(np.empty(0), np.empty(0))
        _ = self.caps  # Checks the arguments.

    @cached_property
    def caps(self) -> Caps:
        """:meta private:"""
        if self.window is not None and not self.window >= 0:
            raise ValueError(f"'window' must not be negative, got {self.window}")
        order = min(check_count('order', self.order, least=0), self.store.num_users)
        # A round adds three hops at most: to a user, an item and a sequel.
        hops = 3 * (order + 2) if self.num_hops is None else self.num_hops
        return Caps(
            order,
            check_cap('max_items_per_user', self.max_items_per_user),
            check_cap('max_users_per_item', self.max_users_per_item),
            check_cap('max_new_users', self.max_new_users),
            check_count('num_hops', hops, least=1),
        )

    def sample_histories(self, seeds: Histories, label: Label | None = None) -> Sample:
        """:meta private:"""
        return self._sample_around(np.full(len(seeds), -1), seeds, label)

    def _sample_around(
        self, item: np.ndarray, seeds: Histories, label: Label | None = None
    ) -> Sample:
        store, size = self.store, len(seeds)
        private = store.columns.get('private', np.empty(0, bool))
        events = Segments(store.index, private, self._tail(seeds).index)
        label = np.full(size, -1) if label is None else label
        time = seeds.time.astype(float)
        item, oldest = np.ascontiguousarray(item), self._oldest(seeds)
        views = Seeds(seeds.user, item, oldest, seeds.limit, time, label)
        count = count_parts(size, grain=4)

        def grow(part: int, out: Records) -> bool:
            span = (size * part // count, size * (part + 1) // count)
            return grow_subgraphs(events, store.catalogue, self.caps, views, *span, out)

        num_marks = store.num_users + 1 + store.num_items
        make = partial(Records.empty, num_marks, NUM_NODE_COLUMNS)
        with self._records.borrow(count, make) as parts:
            return self._name(assemble(grow, parts, self.caps.hops))

    def _views(
        self, out: Sample, seeds: Histories, by_time: bool, link: Link | None
    ) -> tuple[dict[NodeType, np.ndarray], Views]:
        view, views = super()._views(out, seeds, by_time, link)
        if self.window is None:
            return view, views
        if self.time_attr == 'time':
            return view, views._replace(oldest=seeds.time - self.window)
        # A window of ordinals begins after the last event that it leaves out.
        left_out = self.store.time_of(self._oldest(seeds))
        return view, views._replace(oldest=np.nextafter(left_out, np.inf))

    def _tail(self, seeds: Histories) -> EventStore:
        """The events of a bare history that lie in the window."""
        if seeds.segment is self.store:
            return self._no_tail
        if self.window is None:
            return seeds.segment
        time = seeds.segment.columns['time']
        return seeds.segment.select(time >= seeds.time - self.window)

    def _oldest(self, seeds: Histories) -> np.ndarray:
        """The first row that lies in each seed's window."""
        if self.window is None:
            return np.zeros_like(seeds.limit)
        if self.time_attr == 'time':
            return self.store.limit_at(seeds.time - self.window, inclusive=False)
        now = np.where(seeds.cutoff < END, seeds.cutoff, self.store.last_ordinal)
        return self.store.limit_of(np.maximum(now - int(min(self.window, END)), 0) - 1)
