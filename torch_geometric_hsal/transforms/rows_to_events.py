import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.typing import EdgeType, NodeType

from ..data.convert import to_sequel_graph
from ..data.structure import check_attr, check_edges
from ..events.schema import reverse_of, with_two_roles


class RowsToEvents(BaseTransform):
    """Makes a sequel graph whose events are the timed rows of a table, as in RelBench.

    A row is a node with a `time`, and with foreign keys: edges to or from a user and
    an item. Each row that has both keys becomes an event. Its `x` becomes the event's
    `edge_attr`, its other tensors keep their names, and its index is the `row_id`.
    :class:`ToSequelGraph` then does the rest.

    The rows are removed, unless other relations lead to them. Rows that stay are
    hidden by samplers until their time, and lose their edges in a split.

    Args:
        user_key: The edge type that joins the rows and the users.
        item_key: The edge type that joins the rows and the items.
        name: The events' relation. (default: :obj:`'interacts'`)
        max_sequels: How many of its nearest later volumes link to an item, or
            -1 for all of them. (default: :obj:`16`)

    Example:
        >>> by, of = ('review', 'by', 'user'), ('review', 'of', 'book')
        >>> data = HeteroData(user={'num_nodes': 1}, book={'num_nodes': 3})
        >>> data['review'].num_nodes, data['review'].time = 2, torch.tensor([10, 20])
        >>> data[by].edge_index = torch.tensor([[0, 1], [0, 0]])
        >>> data[of].edge_index = torch.tensor([[0, 1], [2, 1]])
        >>> RowsToEvents(by, of)(data)['interacts'].edge_index.tolist()
        [[0, 0], [2, 1]]
    """

    def __init__(
        self,
        user_key: EdgeType,
        item_key: EdgeType,
        name: str = 'interacts',
        max_sequels: int = 16,
    ) -> None:
        self.user_key = tuple(user_key)
        self.item_key = tuple(item_key)
        self.name = name
        self.max_sequels = max_sequels

    def forward(self, data: HeteroData) -> HeteroData:
        keys = (self.user_key, self.item_key)
        table = self._find_table(data)
        (user, by), (item, of) = (_read_key(data, key, table) for key in keys)
        edge_type = (user, self.name, item)
        if edge_type in data.edge_types:
            raise ValueError(f"The graph has {edge_type} already: choose a new 'name'")
        joined = by.merge(of, on='row').sort_values('row', kind='stable')
        row, src, dst = torch.tensor(joined.to_numpy().T).contiguous()

        rows, events = data[table], data[edge_type]
        device = check_attr(data, table, 'time').device
        events.edge_index = torch.stack([src, dst]).to(device)
        for key, value in rows.items():
            if isinstance(value, Tensor) and value.shape[:1] == (rows.num_nodes,):
                events['edge_attr' if key == 'x' else key] = value[row]
        events.row_id = row.to(device)

        own = {*keys, *map(reverse_of, keys)} & {*data.edge_types}
        if all(t in own for t in data.edge_types if table in t[::2]):
            for store_type in (*own, table):
                del data[store_type]
            own = set()
        data = to_sequel_graph(data, edge_type, self.max_sequels)
        if user == item:  # A split must cut a row with its source alone.
            role = {item: with_two_roles(edge_type)[2], table: table}
            for t in own & {self.item_key, reverse_of(self.item_key)}:
                data[role[t[0]], t[1], role[t[2]]].update(data[t].to_dict())
                del data[t]
        return data

    def _find_table(self, data: HeteroData) -> NodeType:
        """The node type of the rows."""
        for key in (self.user_key, self.item_key):
            if key not in data.edge_types:
                raise ValueError(f'The key {key} is none of {data.edge_types}')
            check_edges(data, key)
        shared = [t for t in self.user_key[::2] if t in self.item_key[::2]]
        if not shared or self.user_key == self.item_key:
            raise ValueError(
                f'Expected two keys of one table, got {self.user_key} and '
                f'{self.item_key}'
            )
        return next((t for t in shared if 'time' in data[t]), shared[0])

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}({self.user_key}, {self.item_key})'


def _read_key(
    data: HeteroData, key: EdgeType, table: NodeType
) -> tuple[NodeType, pd.DataFrame]:
    """The node type that a foreign key names, and its pairs of a row and a node."""
    step = 1 if key[0] == table else -1
    row, node = data[key].edge_index.long().cpu().numpy()[::step]
    return key[::step][2], pd.DataFrame({'row': row, 'node': node})
