"""One relation beside the events, indexed to find a node's latest edges."""

from typing import NamedTuple

import numpy as np
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from .._jit import kernel
from ..data.relations import edge_times, just_before, release_times, row_times
from ..data.structure import check_attr, check_edges, incoming_types
from ..events.index import EventIndex, ends_below
from ..events.schema import Schema
from ..events.store import count_until
from ..events.targets import to_numpy

#: The users and items of links without a time, between which all edges are hidden.
Link = tuple[np.ndarray, np.ndarray]


class Views(NamedTuple):
    """What may be seen of the other relations, with an entry for each *view*.

    The nodes of a sub-graph share their seed's view. In a timeline, each has its own.

    Attributes:
        time: Later edges, and nodes released later, are hidden.
        inclusive: Whether edges and nodes of that very time are shown.
        timeless: Set where `time` does not apply, and the end of the log is meant.
        limit: How many of the log's first events are shown. For incoming edges,
            which are events too, this takes the place of `time`.
        oldest: If given, earlier edges are hidden.
        link: If given, the pair whose edges are hidden.
    """

    time: np.ndarray
    inclusive: bool
    timeless: np.ndarray
    limit: np.ndarray
    oldest: np.ndarray | None = None
    link: Link | None = None


class Relation:
    """The edges of one type in CSR form: by receiver, oldest first.

    An edge without a time has that of its sender, if that is a timed row. Otherwise it
    is always known, and counts as later if its `edge_weight` is higher, or else if its
    sender is newer, or else if it stands later in the graph.
    """

    def __init__(self, data: HeteroData, edge_type: EdgeType, schema: Schema) -> None:
        check_edges(data, edge_type)
        src, dst = to_numpy(data[edge_type].edge_index.int())
        time = edge_times(data, edge_type)
        of_rows = row_times(data, edge_type[0], schema)
        if time is None and of_rows is not None:
            time = of_rows[src]
        self.release = release_times(data, edge_type[0])
        keys = [self.release[src] if time is None else time]
        if time is None and 'edge_weight' in data[edge_type]:
            keys.append(to_numpy(check_attr(data, edge_type, 'edge_weight')))
        self.is_incoming = edge_type in incoming_types(schema)
        if self.is_incoming:
            keys = [to_numpy(data[schema.interacts].ordinal)]
        self.edge = np.lexsort(keys)
        self.time = None if time is None else time[self.edge]
        # The receivers take the users' place in the index, and the senders the items'.
        ends = (dst[self.edge], src[self.edge])
        sizes = (data[edge_type[2]].num_nodes, len(self.release))
        self.index = EventIndex.of(np.arange(len(src), dtype=np.int32), *ends, *sizes)
        self.joins_links = {edge_type[0], edge_type[2]} == set(schema.node_types)
        self.into_sources = (edge_type[2] == schema.user) != self.is_incoming

    def latest(
        self, node: np.ndarray, view: np.ndarray, views: Views, cap: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `cap` latest edges into each `node` under its `view`.

        Returns:
            For each edge, its receiver's place in `node`, its sender and its id.
        """
        index, size = self.index, len(self.edge)
        time, timeless = views.time[view], views.timeless[view]
        start, end = index.user_ptr[node], index.user_ptr[node + 1]
        if self.is_incoming:
            end = ends_below(index.user_ptr, index.row, node, views.limit[view])
        elif self.time is not None:
            limit = count_until(self.time, time, views.inclusive)
            limit[timeless] = size
            end = ends_below(index.user_ptr, index.row, node, limit)
        if self.time is not None and views.oldest is not None:
            limit = count_until(self.time, views.oldest[view], inclusive=False)
            start = ends_below(index.user_ptr, index.row, node, limit)

        hidden = np.full(len(node), -1)
        if views.link is not None and self.joins_links:
            own, other = views.link if self.into_sources else views.link[::-1]
            hidden = np.where(node == own[view], other[view], -1)

        now = np.where(timeless, np.inf, time if views.inclusive else just_before(time))
        found = np.empty((2, (end - start).clip(0, cap).sum()), np.int64)
        rules = (self.release, now, hidden)
        place, slot = found[:, : _pick(index, start, end, cap, *rules, found)]
        return place, index.item[slot].astype(np.int64), self.edge[index.row[slot]]


@kernel
def _pick(
    index: EventIndex,
    start: np.ndarray,
    end: np.ndarray,
    cap: int,
    release: np.ndarray,
    now: np.ndarray,
    hidden: np.ndarray,
    found: np.ndarray,
) -> int:
    """Lists the last `cap` visible slots of each range, and returns their number."""
    size = 0
    for k in range(len(start)):
        full = size + cap
        for slot in range(end[k] - 1, start[k] - 1, -1):
            if size == full:
                break
            src = index.item[slot]
            if release[src] <= now[k] and src != hidden[k]:
                found[0, size], found[1, size] = k, slot
                size += 1
    return size
