from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader.utils import filter_hetero_data
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NegativeSampling,
    NodeSamplerInput,
)
from torch_geometric.typing import EdgeType

from ..data.from_graph import Events, store_of
from ..data.histories import Histories
from ..data.store import END, EventStore
from ..data.validate import check_index
from .links import add_links
from .pool import Pool
from .records import Assembled, Records

TimeAttr = Literal['time', 'ordinal']
#: For each seed an item, and the row from which its events with it are hidden.
Label = tuple[np.ndarray, np.ndarray]


@dataclass
class Sample(HeteroSamplerOutput):
    """A sampler's output, with any attributes that only its nodes have."""

    node_attrs: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    #: The sampled events' rows in the store, for both of their edge types.
    event_row: dict[EdgeType, np.ndarray] = field(default_factory=dict)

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


class EventSampler(BaseSampler):
    """What the samplers share: seeds that are users at a time, and PyG's interface.

    The seeds come first among the user nodes, in their order. Nodes and edges are
    sorted by the number of hops that their messages need to reach a seed.
    """

    #: How many of a user's consecutive targets it pays to put into one batch.
    run_length = 1

    def __init__(self, data: Events, time_attr: TimeAttr) -> None:
        if time_attr not in ('time', 'ordinal'):
            raise ValueError(
                f"'time_attr' must be 'time' or 'ordinal', got {time_attr!r}"
            )
        self.store = store_of(data)
        self.time_attr = time_attr
        self._records: Pool[Records] = Pool()

    def sample(self, user: Tensor, cutoff: Tensor) -> Sample:
        """Samples for each user, from the events whose ordinal is up to its cutoff."""
        return self.sample_histories(self._find(user, cutoff, 'ordinal'))

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> Sample:
        """Samples for `NodeLoader`. A seed without a time sees all events."""
        if index.input_type != self.store.schema.user:
            raise ValueError(
                f'The seeds must be of the type {self.store.schema.user!r}, got '
                f'{index.input_type!r}'
            )
        out = self.sample_histories(self._find(index.node, index.time, self.time_attr))
        out.metadata = (index.input_id, index.time)
        return out

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> Sample:
        """Samples for `LinkLoader`. Without times, no event of the pair is shown."""
        schema = self.store.schema
        if index.input_type != schema.interacts:
            raise ValueError(
                f'The links must be of the type {schema.interacts}, got '
                f'{index.input_type}'
            )
        check_index(index.col, self.store.num_items, "The links' items")
        seeds = self._find(index.row, index.time, self.time_attr)
        if index.time is None:
            label_from = np.zeros_like(seeds.limit)
        elif self.time_attr == 'time':
            label_from = self.store.limit_at(seeds.time, inclusive=False)
        else:
            label_from = self.store.limit_of(seeds.cutoff - 1)
        label = (index.col.long().contiguous().numpy(), label_from)
        out = self.sample_histories(seeds, label)
        add_links(out, index, neg_sampling, schema, self.store.num_items)
        return out

    @abstractmethod
    def sample_histories(self, seeds: Histories, label: Label | None = None) -> Sample:
        """Samples for seeds that are checked and looked up.

        :meta private:
        """

    def _find(
        self, user: Tensor, when: Tensor | None, time_attr: TimeAttr
    ) -> Histories:
        """Checks the seeds, so that kernels may trust them, and looks them up."""
        if when is None:
            when, time_attr = torch.full(user.shape, END), 'ordinal'
        if user.dim() != 1 or when.shape != user.shape:
            raise ValueError(
                f'Expected one time a seed, got the shapes {list(when.shape)} and '
                f'{list(user.shape)}'
            )
        check_index(user, self.store.num_users, "The seeds' users")
        if when.isnan().any():
            raise ValueError("A seed's time is not a number")
        users = user.long().cpu().contiguous().numpy()
        # In a narrower type, taking a window off would round or wrap around.
        when = when.detach().cpu()
        time = (when.double() if when.is_floating_point() else when.long()).numpy()
        if time_attr == 'time':
            cutoff = self.store.cutoff_of(self.store.limit_at(time))
            return replace(Histories.find(self.store, users, cutoff), time=time)
        cutoff = (time.clip(-1, END) // 1).astype(np.int64)
        return Histories.find(self.store, users, cutoff)

    def _name(self, batch: Assembled, node_attrs: tuple[str, ...] = ()) -> Sample:
        schema = self.store.schema
        nodes = dict(zip(schema.node_types, batch.nodes))
        edges = dict(zip(schema.edge_types, batch.edges))

        def rows(stores: dict[Any, Tensor], row: int) -> dict[Any, Tensor]:
            return {store_type: value[row] for store_type, value in stores.items()}

        edge = rows(edges, 0)
        event_row = {t: edge[t].numpy() for t in schema.edge_types[:2]}
        for t, row in event_row.items():
            edge[t] = torch.from_numpy(self.store.edge_of(row))
        return Sample(
            node=rows(nodes, 0),
            batch=rows(nodes, 1),
            edge=edge,
            event_row=event_row,
            row=rows(edges, 1),
            col=rows(edges, 2),
            num_sampled_nodes=dict(zip(schema.node_types, batch.num_nodes)),
            num_sampled_edges=dict(zip(schema.edge_types, batch.num_edges)),
            node_attrs={key: rows(nodes, 2 + k) for k, key in enumerate(node_attrs)},
        )


def check_cap(name: str, value: int) -> int:
    """Returns a cap as kernels take it: -1 becomes one that nothing reaches."""
    return 2**31 if check_count(name, value, least=-1) == -1 else int(value)


def check_count(name: str, value: int, least: int) -> int:
    """Returns `value`, which must be a whole number from `least` up."""
    if not isinstance(value, int | np.integer) or not least <= value < 2**31:
        raise ValueError(
            f'{name!r} must be a whole number from {least} up, got {value!r}'
        )
    return int(value)
