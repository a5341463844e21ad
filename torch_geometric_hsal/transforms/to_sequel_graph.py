import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.typing import EdgeType

from ..data.structure import (
    add_reverse_edges,
    add_series,
    check_attr,
    check_edges,
    rank_events,
    validate,
    with_two_roles,
)
from ..events.schema import Schema, reverse_of
from ..events.targets import check_index


class ToSequelGraph(BaseTransform):
    """Adds ordinals, reverse edges and sequel edges to a graph of one's own.

    The events' `time` may be of any numeric type, and tied; without it, the
    order of the edges is time. The items' `series` (-1: standalone) and
    `position` (any numbers that sort the volumes) give the sequel edges, and
    without them every item is standalone. Sequel edges that the graph already
    has are checked and kept. Reverse edges get each tensor of the events, such as
    `edge_attr`, unless they have their own. All else passes through. In a batch of
    several graphs, no sequel edge joins two of them.

    Events within one node type, such as `('person', 'writes', 'person')`, become
    `('person', 'writes', 'person_dst')`, where the new type shares the numbering and
    the attributes of the old. A homogeneous `Data` is read in that way, by default as
    `('node', 'to', 'node')`.

    Args:
        edge_type: The edge type of the events, from users to items. It can be
            left out where only one fits. (default: :obj:`None`)
        max_sequels: How many of its nearest later volumes link to an item, or
            -1 for all of them. (default: :obj:`16`)

    Example:
        >>> mine = HeteroData()
        >>> mine['user'].num_nodes = 1
        >>> mine['movie'].num_nodes = 2
        >>> mine['movie'].series = torch.tensor([0, 0])
        >>> mine['movie'].position = torch.tensor([1977, 1980])
        >>> mine['user', 'rates', 'movie'].edge_index = torch.tensor([[0], [0]])
        >>> ToSequelGraph()(mine)['sequel_of'].edge_index.tolist()
        [[1], [0]]
    """

    def __init__(
        self, edge_type: EdgeType | None = None, max_sequels: int = 16
    ) -> None:
        self.edge_type = edge_type
        self.max_sequels = max_sequels

    def forward(self, data: Data | HeteroData) -> HeteroData:
        if isinstance(data, Data):
            data = _to_hetero(data, self.edge_type or ('node', 'to', 'node'))
        edge_type = self._find_events(data)
        schema = Schema(with_two_roles(edge_type))
        if schema.interacts != edge_type:
            _split_roles(data, edge_type, schema)
        check_edges(data, schema.interacts)
        for node_type in schema.node_types:  # Loaders slice no store without it.
            data[node_type].num_nodes = data[node_type].num_nodes

        events = data[schema.interacts]
        events.edge_index = events.edge_index.long()
        device = events.edge_index.device
        if 'time' not in events:
            events.time = torch.arange(events.num_edges, device=device)
        events.ordinal = rank_events(check_attr(data, schema.interacts, 'time'))
        if schema.rev_interacts in data.edge_types:
            old = data[schema.rev_interacts].get('edge_index')
            if old is None or not old.equal(events.edge_index.flip(0)):
                del data[schema.rev_interacts]  # Its attributes would be misaligned.
        add_reverse_edges(data, schema)

        self._add_sequels(data, schema)
        data[schema.item].to(device, 'series', 'position')
        data[schema.sequel_of].to(device)
        validate(data, schema)
        return data

    def _find_events(self, data: HeteroData) -> EdgeType:
        if not isinstance(data, HeteroData):
            raise TypeError(
                f'Expected a Data or HeteroData, got {type(data).__name__} '
                f'(build_graph takes tables and TemporalData)'
            )
        fits = data.edge_types
        if self.edge_type is not None:
            named = (tuple(self.edge_type), with_two_roles(self.edge_type))
            fits = [edge_type for edge_type in fits if edge_type in named]
        for is_likely in (
            lambda edge_type: edge_type[0] != edge_type[2],
            lambda edge_type: not edge_type[1].startswith('rev_'),
            lambda edge_type: 'series' in data[edge_type[2]],
            lambda edge_type: 'time' in data[edge_type],
        ):
            fits = list(filter(is_likely, fits)) or fits
        if len(fits) != 1 or fits[0][1] == 'sequel_of':
            raise ValueError(
                f"Set 'edge_type' to the one of {data.edge_types} that holds the "
                f'events, from users to items'
            )
        return fits[0]

    def _add_sequels(self, data: HeteroData, schema: Schema) -> None:
        items = data[schema.item]
        given = None
        if schema.sequel_of in data.edge_types:
            check_edges(data, schema.sequel_of)
            given = data[schema.sequel_of].edge_index.long()
            given = given if given.numel() > 0 else None
        if given is None and 'series' not in items:
            series = torch.full((items.num_nodes,), -1)
            number = torch.zeros(items.num_nodes)
        else:
            series = check_attr(data, schema.item, 'series')
            check_index(series, 2**63, f"'series' of {schema.item!r}", low=-1)
            number = items.get('position')
            if isinstance(number, torch.Tensor) and number.shape == series.shape:
                items.position = number.masked_fill(series < 0, 0)  # Often NaN there.
            number = check_attr(data, schema.item, 'position')
        rank = number.unique(return_inverse=True)[1]  # numpy lacks some of the types.
        series, rank = series.long().cpu(), rank.cpu()
        apart = series
        if 'batch' in items:  # Each graph of a batch has series of its own.
            graph = check_attr(data, schema.item, 'batch').long().cpu()
            apart = graph * len(series) + series.unique(return_inverse=True)[1]
            apart[series < 0] = -1
        add_series(data, schema, apart.numpy(), rank.numpy(), self.max_sequels)
        items.series = series
        if given is not None:
            data[schema.sequel_of].edge_index = given
            data[schema.sequel_of].ordinal = items.position[given[0].cpu()]

    def __repr__(self) -> str:
        return f'{self.__class__.__name__}(max_sequels={self.max_sequels})'


def _to_hetero(data: Data, edge_type: EdgeType) -> HeteroData:
    """The same graph with a name for its nodes and its edges."""
    if edge_type[0] != edge_type[2]:
        raise ValueError(f"A Data has one node type, but 'edge_type' is {edge_type}")
    out = HeteroData()
    nodes, edges = out[edge_type[0]], out[tuple(edge_type)]
    for key, value in data.items():
        # With as many nodes as edges, PyG would take `time` for that of the nodes.
        is_time = key == 'time' and len(value) == data.num_edges
        if is_time or key.startswith('edge_') or data.is_edge_attr(key):
            edges[key] = value
        elif key != 'num_nodes':
            (nodes if data.is_node_attr(key) else out)[key] = value
    nodes.num_nodes = data.num_nodes
    return out


def _split_roles(data: HeteroData, edge_type: EdgeType, schema: Schema) -> None:
    """Makes events within one node type lead to a copy of that type."""
    check_edges(data, edge_type)
    data[schema.item].update(data[schema.user].to_dict())
    data[schema.interacts].update(data[edge_type].to_dict())
    del data[edge_type], data[reverse_of(edge_type)]
