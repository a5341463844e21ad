from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader.utils import filter_hetero_data
from torch_geometric.sampler import HeteroSamplerOutput
from torch_geometric.typing import EdgeType, NodeType

from ..data.from_graph import Events
from ..events.store import EventStore


@dataclass
class Sample(HeteroSamplerOutput):
    """A sampler's output, with any attributes that only its nodes have."""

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
        """Makes the edges call node `k` of a type `number[k]`."""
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

    def extend_node_attrs(self, node_type: NodeType, ids: Tensor, items: bool) -> None:
        """Appends the attributes of users or `items` that stand for no event."""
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
