from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np
from torch_geometric.typing import EdgeType, NodeType

from .._threads import count_parts
from ..data.convert import Stores
from ..data.from_graph import Events
from ..events.histories import Histories
from ..events.store import END, EventStore
from .arguments import Fanout, NumNeighbors, check_cap, check_count
from .base import EventSampler, Label, TimeAttr
from .records import NUM_NODE_COLUMNS, Records, assemble
from .relation import Link, Views
from .sample import Sample
from .sequel_kernel import Seeds, Segments, SubgraphOptions, grow_subgraphs

SubgraphType = Literal['directional', 'bidirectional']


class SequelSampler(EventSampler):
    """Algorithm 1 of the paper: one sequel-aware sub-graph for each user and time.

    It starts from the user's items and their sequels. Each round then adds users who
    took the items added last, with their items and sequels. Of a node's latest events,
    those whose other end is in the sub-graph become its incoming edges.

    It works in :class:`NextItemLoader` and in PyG's `NodeLoader` and `LinkLoader`.
    There, a link sees only what is strictly before its time, and the items to score
    are extra nodes without edges, so that they never change a user's sub-graph.

    A `NodeLoader`'s seeds may be items. An item starts from its sequels and its latest
    users, with their items and sequels; `order` rounds follow.

    Args:
        data: A sequel graph, or a `FeatureStore` and a `GraphStore` that hold one.
        order: The paper's :math:`m`: there are `order + 1` rounds. (default: :obj:`0`)
        max_items_per_user: How many of a user's latest events are sampled, or -1 for
            all. (default: :obj:`50`)
        max_users_per_item: How many of an item's latest events are sampled, or -1 for
            all. (default: :obj:`50`)
        max_new_users: How many users a round adds, those with the latest events, or -1
            for all. (default: :obj:`50`)
        window: If given, events older than this, in units of `time_attr`, are hidden.
            (default: :obj:`None`)
        time_attr: The events' attribute that a seed's time is compared with: `'time'`
            or `'ordinal'`. (default: :obj:`'time'`)
        num_hops: If given, nodes that need more hops to reach the seed are left out.
            Set to a network's number of layers, it saves time and changes no score.
            (default: :obj:`None`)
        edge_type: The edge type of the events, where the graph has several
            behaviours. (default: :obj:`None`)
        num_neighbors: How many of its latest edges each node receives: a number, a
            list with one for each hop, or a dict of either by edge type. See
            :doc:`sampling`. A number alone is for the relations beside the events.
            Numbers for the events take the place of the rounds and their three caps.
            (default: :obj:`None`)
        around_shared: Whether to sample another user's events around the one through
            which that user was reached, half of them later ones, in place of the
            latest. The sub-graph then grows hop by hop, as with `num_neighbors` for
            the events. (default: :obj:`False`)
        subgraph_type: With `'bidirectional'`, every edge also runs the other way, so
            that a model's messages get from the seed to every node. As in PyG, the
            batch then has no counts for each hop. (default: :obj:`'directional'`)
        item_subgraphs: Whether each item that a `LinkLoader` scores is a seed too,
            with a separate sub-graph from before the link's time.
            (default: :obj:`False`)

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
        data: Events | Stores,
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
        around_shared: bool = False,
        subgraph_type: SubgraphType = 'directional',
        item_subgraphs: bool = False,
    ) -> None:
        super().__init__(data, time_attr, edge_type, num_neighbors)
        self.order = order
        self.max_items_per_user = max_items_per_user
        self.max_users_per_item = max_users_per_item
        self.max_new_users = max_new_users
        self.window = window
        self.num_hops = num_hops
        self.around_shared = around_shared
        self.subgraph_type = subgraph_type
        self.item_subgraphs = bool(item_subgraphs)
        self._no_tail = self.store.segment(np.empty(0), np.empty(0))
        _ = self._options  # Checks the arguments.

    @cached_property
    def _options(self) -> SubgraphOptions:
        if self.window is not None and not self.window >= 0:
            raise ValueError(f"'window' must not be negative, got {self.window}")
        if self.subgraph_type not in (known := get_args(SubgraphType)):
            raise ValueError(
                f"'subgraph_type' must be one of {known}, got {self.subgraph_type!r}"
            )
        order = min(check_count('order', self.order, least=0), self.store.num_users)
        per_user = check_cap('max_items_per_user', self.max_items_per_user)
        per_item = check_cap('max_users_per_item', self.max_users_per_item)
        schema, hops = self.store.schema, self.num_hops
        by_hops = self.around_shared or schema.interacts in self._fanouts
        if hops is None:
            longest = max((len(x.by_hop) for x in self._fanouts.values()), default=0)
            # A round adds three hops at most: to a user, an item and a sequel.
            hops = 2 * order + 3 if by_hops or longest else 3 * (order + 2)
            # Another relation's short list must not cut the events short.
            is_listed = self._fanouts.get(schema.rev_interacts, Fanout()).by_hop
            hops = longest if is_listed else max(hops, longest)
        hops, fanout = check_count('num_hops', hops, least=1), np.empty((0, 2), int)
        if by_hops:
            of_users = self._fanouts.get(schema.rev_interacts, Fanout((), per_user))
            of_items = self._fanouts.get(schema.interacts, Fanout((), per_item))
            fanout = np.array([[of_users.at(k), of_items.at(k)] for k in range(hops)])
            per_user, per_item = of_users.most, of_items.most
        new_users = check_cap('max_new_users', self.max_new_users)
        around = bool(self.around_shared)
        return SubgraphOptions(
            order, per_user, per_item, new_users, hops, fanout, around
        )

    @property
    def _merges_nodes(self) -> bool:
        return (
            len(self._options.fanout) > 0
            or self.subgraph_type == 'bidirectional'
            or any(fanout.by_hop for fanout in self._fanouts.values())
        )

    def _finish(self, out: Sample) -> Sample:
        if self.subgraph_type == 'bidirectional':
            others = [] if self._neighbors is None else self._neighbors.reversible
            out.add_reverse_edges([*self.store.schema.edge_types, *others])
        return out

    def sample_histories(self, seeds: Histories, label: Label | None = None) -> Sample:
        """:meta private:"""
        return self._sample_around(np.full(len(seeds), -1), seeds, label)

    def _sample_around(
        self, item: np.ndarray, seeds: Histories, label: Label | None = None
    ) -> Sample:
        if (item >= 0).any() and any(x.from_users for x in self._fanouts.values()):
            raise ValueError(
                "For items as seeds, give 'num_neighbors' a list for each direction of "
                'a relation, with a number for each hop from the seed'
            )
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
            return grow_subgraphs(
                events, store.catalogue, self._options, views, *span, out
            )

        num_marks = store.num_users + 1 + store.num_items
        make = partial(Records.empty, num_marks, NUM_NODE_COLUMNS)
        with self._records.borrow(count, make) as parts:
            return self._name(assemble(grow, parts, self._options.hops))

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
        """The events that came with a request, as far as they lie in the window."""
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
