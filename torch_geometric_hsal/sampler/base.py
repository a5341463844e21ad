from abc import abstractmethod
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    NegativeSampling,
    NodeSamplerInput,
)
from torch_geometric.typing import EdgeType, NodeType

from ..data.from_graph import Events, store_of
from ..data.histories import Histories
from ..data.relations import as_times, release_times
from ..data.store import END
from ..data.validate import check_index
from .links import ReleasedItems, add_lone_items, earliest_meant, link_metadata
from .neighbors import Neighbors, NumNeighbors
from .pool import Pool
from .records import Assembled, Records
from .relation import Link, Views
from .sample import Sample

TimeAttr = Literal['time', 'ordinal']
#: For each seed an item, and the row from which its events with it are hidden.
Label = tuple[np.ndarray, np.ndarray]


class EventSampler(BaseSampler):
    """What the samplers share: seeds at a time, other relations, and PyG's interface.

    The seeds come first among the nodes of their type, in their order. Nodes and edges
    are sorted by the number of hops that their messages need to reach a seed.
    """

    #: How many of a user's consecutive targets it pays to put into one batch.
    run_length = 1
    #: Whether the items that a `LinkLoader` scores get sub-graphs of their own.
    item_subgraphs = False

    def __init__(
        self,
        data: Events,
        time_attr: TimeAttr,
        edge_type: EdgeType | None = None,
        num_neighbors: NumNeighbors = None,
    ) -> None:
        if time_attr not in ('time', 'ordinal'):
            raise ValueError(
                f"'time_attr' must be 'time' or 'ordinal', got {time_attr!r}"
            )
        self.store = store = store_of(data, edge_type)
        self.time_attr = time_attr
        self._records: Pool[Records] = Pool()
        self._neighbors, release = None, store.catalogue.release
        if isinstance(data, HeteroData):
            release = release_times(data, store.schema.item)
            if num_neighbors or len(data.edge_types) > len(store.schema.edge_types):
                self._neighbors = Neighbors(data, store.schema, num_neighbors)
        self._negatives = ReleasedItems(release)

    def sample(self, user: Tensor, cutoff: Tensor) -> Sample:
        """Samples for each user, from the events whose ordinal is up to its cutoff."""
        seeds = self._find(user, cutoff, 'ordinal')
        out = self.sample_histories(seeds)
        self._add_neighbors(out, seeds, by_time=False)
        return out

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> Sample:
        """Samples for `NodeLoader`. A seed without a time sees all events."""
        schema = self.store.schema
        if index.input_type == schema.user:
            seeds = self._find(index.node, index.time, self.time_attr)
            out = self.sample_histories(seeds)
        elif index.input_type == schema.item:
            seeds = self._find(
                torch.zeros_like(index.node).long(), index.time, self.time_attr
            )
            seeds = replace(seeds, user=np.full(len(seeds), -1))
            check_index(index.node, self.store.num_items, "The seeds' items")
            out = self._sample_around(index.node.long().cpu().numpy(), seeds)
        else:
            raise ValueError(
                f'The seeds must be of the type {schema.user!r} or {schema.item!r}, '
                f'got {index.input_type!r}'
            )
        self._add_neighbors(out, seeds, self._is_by_time(index.time))
        out.metadata = (index.input_id, index.time)
        return out

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> Sample:
        """Samples for `LinkLoader`. Without times, no edge of the pair is shown."""
        store, size = self.store, len(index.row)
        if index.input_type != store.schema.interacts:
            raise ValueError(
                f'The links must be of the type {store.schema.interacts}, got '
                f'{index.input_type}'
            )
        check_index(index.col, store.num_items, "The links' items")
        seeds = self._find(index.row, index.time, self.time_attr)
        by_time, scored = self._is_by_time(index.time), index.col.long().cpu()
        if index.time is None:
            since, label_from = None, np.zeros_like(seeds.limit)
        elif by_time:
            since = earliest_meant(index.time)
            label_from = store.limit_at(since, inclusive=False)
        else:
            since, label_from = seeds.time, store.limit_of(seeds.cutoff - 1)
        label = scored.contiguous().numpy()
        if neg_sampling is not None:
            now = None if index.time is None else seeds.time
            scored = torch.cat([scored, self._negatives.draw(neg_sampling, size, now)])

        # A scored item's sub-graph has its link's time, and hides its link's edge.
        link = np.arange(size + len(scored) * self.item_subgraphs) % max(size, 1)
        seeds, hidden = seeds[link], (label[link], label_from[link])
        if self.item_subgraphs:
            item = np.append(np.full(size, -1), scored.numpy())
            out = self._sample_around(item, seeds, hidden)
        else:
            out = self.sample_histories(seeds, hidden)
        pair = (seeds.user, hidden[0], None if since is None else since[link])
        self._add_neighbors(out, seeds, by_time, pair)
        if self.item_subgraphs:
            out.batch = {t: graph % max(size, 1) for t, graph in out.batch.items()}
        else:
            add_lone_items(out, scored, size, store.schema)
        out.metadata = link_metadata(index, neg_sampling, len(scored))
        return out

    @abstractmethod
    def sample_histories(self, seeds: Histories, label: Label | None = None) -> Sample:
        """Samples for seeds that are checked and looked up.

        :meta private:
        """

    def _sample_around(
        self, item: np.ndarray, seeds: Histories, label: Label | None = None
    ) -> Sample:
        """Samples around each `item` in place of its seed's user, unless it is -1."""
        raise ValueError(
            f'The seeds of a {type(self).__name__} must be of the type '
            f'{self.store.schema.user!r}, got {self.store.schema.item!r}. '
            f'SequelSampler takes both.'
        )

    def _views(
        self, out: Sample, seeds: Histories, by_time: bool, link: Link | None
    ) -> tuple[dict[NodeType, np.ndarray], Views]:
        """What each node may see of the other relations: what its seed does.

        A cutoff does not say how they fall among events of its time, so it hides them.
        """
        view = {t: graph.numpy() for t, graph in out.batch.items()}
        return view, Views(seeds.time, by_time, seeds.cutoff >= END, link=link)

    def _add_neighbors(
        self, out: Sample, seeds: Histories, by_time: bool, link: Link | None = None
    ) -> None:
        if self._neighbors is not None:
            self._neighbors.add(out, *self._views(out, seeds, by_time, link))

    def _is_by_time(self, when: Tensor | None) -> bool:
        return when is not None and self.time_attr == 'time'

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
        time = as_times(when)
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
