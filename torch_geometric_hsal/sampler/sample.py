from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader.utils import filter_hetero_data
from torch_geometric.sampler import HeteroSamplerOutput
from torch_geometric.typing import EdgeType, NodeType

from ..data.from_graph import Events
from ..events.schema import reverse_of
from ..events.store import EventStore


@dataclass
class Sample(HeteroSamplerOutput):
    """PyG's output of a sampler, with the operations that the samplers need on it."""

    #: The counts of each hop by type, or `None` once the sample is bidirectional.
    num_sampled_nodes: Any = None
    num_sampled_edges: Any = None
    #: Attributes that the graph lacks, such as a timeline's `gap`: by name, then type.
    node_attrs: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    #: The sampled events' rows in the store, for both of their edge types.
    event_row: dict[EdgeType, np.ndarray] = field(default_factory=dict)
    #: In a timeline, each node's event as a row, or -1, until neighbours are added.
    node_row: dict[NodeType, np.ndarray] = field(default_factory=dict)

    def to_data(self, data: Events) -> HeteroData:
        """Cuts the sample out of the graph, with `n_id` and `e_id`."""
        if isinstance(data, EventStore):
            out = self._from_store(data)
        else:
            ids = map(dict, (self.node, self.row, self.col, self.edge))
            out = filter_hetero_data(data, *ids)
        for key, ids in (('n_id', self.node), ('e_id', self.edge)):
            for store_type, value in ids.items():
                out[store_type][key] = value
        for key, values in self.node_attrs.items():
            out.set_value_dict(key, values)
        return out

    def renumber(self, node_type: NodeType, number: Tensor) -> None:
        """Relabels node `k` of a type as `number[k]` in all edges."""
        for edge_type in self.row:
            for ends, end_type in zip((self.row, self.col), edge_type[::2]):
                if end_type == node_type:
                    ends[edge_type] = number[ends[edge_type]]

    def sort_nodes(self, node_type: NodeType, order: Tensor) -> None:
        """Puts the nodes of a type into a new `order`."""
        for values in (self.node, self.batch, *self.node_attrs.values()):
            if node_type in values:
                values[node_type] = values[node_type][order]
        self.renumber(node_type, order.argsort())

    def sort_by_hops(self) -> None:
        """Counts the hops anew and sorts by them, after new edges made shortcuts."""
        counts = self.num_sampled_nodes.items()
        hop = {
            t: torch.arange(len(n)).repeat_interleave(torch.tensor(n))
            for t, n in counts
        }
        num_hops = max(map(len, self.num_sampled_edges.values()))
        for _ in range(num_hops):
            for t, src in self.row.items():
                hop[t[0]].scatter_reduce_(0, src, hop[t[2]][self.col[t]] + 1, 'amin')
        for t in self.row:
            of_edge, order = hop[t[2]][self.col[t]].sort(stable=True)
            self.num_sampled_edges[t] = of_edge.bincount(minlength=num_hops).tolist()
            for values in (self.row, self.col, self.edge):
                values[t] = values[t][order]
            if t in self.event_row:
                self.event_row[t] = self.event_row[t][order.numpy()]
        for t, of_node in hop.items():
            self.num_sampled_nodes[t] = of_node.bincount(
                minlength=num_hops + 1
            ).tolist()
            self.sort_nodes(t, of_node.argsort(stable=True))

    def add_reverse_edges(self, edge_types: list[EdgeType]) -> None:
        """Adds each edge of these types to the reverse type, or else to its own.

        Unlike PyG's `to_bidirectional`, it keeps the edges' ids, and so their times.
        """
        before = {t: (self.row[t], self.col[t], self.edge[t]) for t in edge_types}
        rows = dict(self.event_row)
        for t in edge_types:
            reverse = reverse_of(t) if reverse_of(t) in before else t
            dst, src, edge = before[reverse]
            src, dst, edge = map(torch.cat, zip(before[t], (src, dst, edge)))
            is_repeat = pd.MultiIndex.from_arrays(
                [x.numpy() for x in (src, dst, edge)]
            ).duplicated()
            kept = torch.from_numpy(~is_repeat)
            self.row[t], self.col[t], self.edge[t] = src[kept], dst[kept], edge[kept]
            if t in rows:
                self.event_row[t] = np.append(rows[t], rows[reverse])[kept.numpy()]
        self.num_sampled_nodes = self.num_sampled_edges = None  # As in PyG.

    def extend_node_attrs(self, node_type: NodeType, ids: Tensor, items: bool) -> None:
        """Pads `node_attrs` for added nodes, which belong to no event of a timeline."""
        for key, values in self.node_attrs.items():
            old = values[node_type]
            none = -1 if key.endswith('_id') else 0
            new = old.new_full((len(ids), *old.shape[1:]), none)
            if items and key == 'item_id':
                new = ids
            values[node_type] = torch.cat([old, new])

    def _from_store(self, store: EventStore) -> HeteroData:
        """The nodes and edges, with no attributes but the ordinals."""
        out, sequel_of = HeteroData(), store.schema.sequel_of
        for node_type, node in self.node.items():
            out[node_type].num_nodes = len(node)
        ordinal = {t: store.ordinal_of(row) for t, row in self.event_row.items()}
        ordinal[sequel_of] = store.catalogue.edge_ordinal[self.edge[sequel_of].numpy()]
        for t in store.schema.edge_types:
            out[t].edge_index = torch.stack([self.row[t], self.col[t]])
            out[t].ordinal = torch.from_numpy(ordinal[t])
        return out
