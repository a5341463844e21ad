from functools import cached_property, partial

import numpy as np
from torch_geometric.typing import EdgeType, NodeType

from .._threads import count_parts
from ..data.convert import Stores
from ..data.from_graph import Events
from ..events.histories import Histories
from ..events.timestamps import clock_unit
from .arguments import NumNeighbors, check_cap, check_count
from .base import EventSampler, Label, TimeAttr
from .records import Records, assemble
from .relation import Link, Views
from .sample import Sample
from .timeline_kernel import NUM_COLUMNS, Runs, Slots, TimelineOptions, grow_timelines


class TimelineSampler(EventSampler):
    """Unrolls a user's events into a graph in which one pass serves many targets.

    Each event has a user node, the user just after it, and an item node. The user node
    receives messages from the item nodes of its latest events, and the item node from
    its user node and from the item's sequels. So no path into a user node holds a later
    event, or another user's.

    A seed is the user node of the last event up to its time. Adjacent seeds that go
    forward through one user's history share a timeline; this changes no score. In
    PyG's `LinkLoader`, a seed is the last event before its link's time.

    The nodes of a batch also have `item_id` (the item last taken, or -1), `event_id`
    (the edge of their event in the graph, or -1) and `gap`: the time since the user's
    previous event, in buckets of powers of two from 1 to 31, or 0 if there is none.

    Args:
        data: A sequel graph, or a `FeatureStore` and a `GraphStore` that hold one.
        max_items_per_user: How many of its latest events a user node receives, or -1
            for all. (default: :obj:`50`)
        num_hops: How far from the seeds to go. It must be at least the network's
            number of layers. (default: :obj:`2`)
        run_length: How many consecutive targets of a user a shuffling
            :class:`NextItemLoader` keeps together. (default: :obj:`200`)
        time_attr: The events' attribute that a seed's time is compared with: `'time'`
            or `'ordinal'`. (default: :obj:`'time'`)
        sequels: Whether to sample the sequels. Layers without the sequel term need
            none. (default: :obj:`True`)
        edge_type: The edge type of the events, where the graph has several
            behaviours. (default: :obj:`None`)
        num_neighbors: As in :class:`SequelSampler`, for the relations beside the
            events. Of a relation with a `time`, a node receives the edges from before
            its own event. (default: :obj:`None`)
        time_unit: The length of time that counts as 1 for `gap`. :obj:`None` means a
            second for Unix times, from seconds to nanoseconds, and else 1.
            (default: :obj:`None`)

    Example:
        >>> from torch_geometric_hsal import NextItemLoader, build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 6, 'item': range(6)})
        >>> data, targets = leave_one_out(data).train
        >>> batch = next(iter(NextItemLoader(data, TimelineSampler(data), targets)))
        >>> batch['user'].item_id, batch['user'].y
        (tensor([0, 1, 2]), tensor([1, 2, 3]))
    """

    def __init__(
        self,
        data: Events | Stores,
        max_items_per_user: int = 50,
        *,
        num_hops: int = 2,
        run_length: int = 200,
        time_attr: TimeAttr = 'time',
        sequels: bool = True,
        edge_type: EdgeType | None = None,
        num_neighbors: NumNeighbors = None,
        time_unit: int | None = None,
    ) -> None:
        super().__init__(data, time_attr, edge_type, num_neighbors)
        self.run_length = check_count('run_length', run_length, least=1)
        self.max_items_per_user = max_items_per_user
        self.num_hops = num_hops
        self.sequels = sequels
        self.time_unit = time_unit
        _ = self._options  # Checks the arguments.

    @cached_property
    def _options(self) -> TimelineOptions:
        if self.store.schema.interacts in self._fanouts:
            raise ValueError(
                "A timeline's events are capped by 'max_items_per_user': give "
                "'num_neighbors' a dict of the other relations"
            )
        if (unit := self.time_unit) is None:
            unit = clock_unit(self.store.columns['time']) or 1
        return TimelineOptions(
            check_cap('max_items_per_user', self.max_items_per_user),
            check_count('num_hops', self.num_hops, least=1),
            bool(self.sequels),
            check_count('time_unit', unit, least=1),
        )

    def sample_histories(self, seeds: Histories, label: Label | None = None) -> Sample:
        """:meta private:"""
        if label is not None:
            raise ValueError("A timeline needs the links' 'edge_label_time'")
        user, end, segment = seeds.user, seeds.end, seeds.segment
        starts_run = np.ones(len(user) + 1, bool)
        starts_run[1:-1] = (user[1:] != user[:-1]) | (end[1:] <= end[:-1])
        run_ptr = np.flatnonzero(starts_run)
        count = count_parts(len(user), grain=256)
        cuts = np.searchsorted(run_ptr, np.arange(count + 1) * len(user) // count)
        events = Slots(segment.index.item, segment.index.row, segment.columns['time'])
        runs = Runs(user, seeds.start, end, run_ptr)

        def grow(part: int, out: Records) -> bool:
            graph = (events, segment.catalogue, self._options)
            return grow_timelines(*graph, runs, cuts[part], cuts[part + 1], out)

        num_marks = segment.num_items + 2 * int((end - seeds.start).max(initial=0))
        make = partial(Records.empty, num_marks, NUM_COLUMNS)
        with self._records.borrow(count, make) as parts:
            parts[:] = [x if len(x.marks) >= num_marks else make() for x in parts]
            batch = assemble(grow, parts, self._options.hops)
        out = self._name(batch, node_attrs=('item_id', 'gap', 'event_id'))
        for node_type, slot in out.node_attrs['event_id'].items():
            event = slot.numpy()  # The kernel wrote slots, which become edges in place.
            has_event = event >= 0
            out.node_row[node_type] = row = event.copy()
            row[has_event] = segment.index.row[event[has_event]]
            event[has_event] = segment.edge_of(row[has_event])
        return out

    def _views(
        self, out: Sample, seeds: Histories, by_time: bool, link: Link | None
    ) -> tuple[dict[NodeType, np.ndarray], Views]:
        """Each node has the view of its own event, whichever seeds share it."""
        user, item = self.store.schema.node_types
        row = np.append(out.node_row[user], out.node_row[item])
        view = np.split(np.arange(len(row)), [len(out.node[user])])
        timeless = np.zeros(len(row), bool)
        views = Views(self.store.time_of(row + 1), False, timeless, limit=row + 1)
        return dict(zip((user, item), view)), views
