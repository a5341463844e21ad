import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    NegativeSampling,
    NodeSamplerInput,
)
from torch_geometric.typing import EdgeType, NodeType

from .._threads import Workspaces
from ..data.convert import Stores, graph_of_stores
from ..data.from_graph import Events, is_same_graph, store_of
from ..data.relations import as_times, just_before, other_relations
from ..events.histories import Histories
from ..events.store import END
from ..events.targets import check_cutoffs, check_index, check_times
from .arguments import Fanout, NumNeighbors, read_fanouts
from .neighbors import Neighbors
from .pyg_loaders import (
    AddSampledAttrs,
    ReleasedItems,
    add_lone_items,
    calling_loader,
    check_untimed,
    earliest_meant,
    link_metadata,
)
from .records import Assembled, Records
from .relation import Link, Views
from .sample import Sample

TimeAttr = Literal['time', 'ordinal']
#: For each seed an item, whose events with the seed's user are hidden.
Label = np.ndarray

_PREPARED_LOADERS: WeakSet[NodeLoader | LinkLoader] = WeakSet()


class EventSampler(BaseSampler):
    """The base class of :class:`.SequelSampler` and :class:`.TimelineSampler`.

    It implements PyG's sampler interface, and samples the relations beside the events.
    The seeds come first among the nodes of their type, in their order. Nodes and edges
    are sorted by the number of hops that their messages need to reach a seed.

    Args:
        data: A sequel graph, or a `FeatureStore` and a `GraphStore` that hold one.
        time_attr: The events' attribute that a seed's time is compared with: `'time'`
            or `'ordinal'`.
        edge_type: The edge type of the events, where the graph has several
            behaviours. (default: :obj:`None`)
        num_neighbors: As in :class:`.SequelSampler`. (default: :obj:`None`)
    """

    #: How many consecutive targets of a user a shuffling loader keeps together.
    run_length = 1
    #: Whether the items that a `LinkLoader` scores get sub-graphs of their own.
    item_subgraphs = False

    def __init__(
        self,
        data: Events | Stores,
        time_attr: TimeAttr,
        edge_type: EdgeType | None = None,
        num_neighbors: NumNeighbors = None,
    ) -> None:
        if isinstance(data, tuple):
            data = graph_of_stores(data, edge_type)
        self.store = store = store_of(data, edge_type)
        self._records: Workspaces[Records] = Workspaces()
        self._negatives = ReleasedItems(store.catalogue.release)
        self._graph = copy.copy(data) if isinstance(data, HeteroData) else None
        self._fanouts: dict[EdgeType, Fanout] = {}
        self._neighbors: Neighbors | None = None
        self.time_attr = time_attr
        self.num_neighbors = num_neighbors

    def __setattr__(self, name: str, value: Any) -> None:
        """Checks and applies an argument that is set later, as an attribute.

        PyG's Lightning data modules apply `eval_loader_kwargs` to a copy in this way.
        """
        if name == 'time_attr' and value not in ('time', 'ordinal'):
            raise ValueError(f"'time_attr' must be 'time' or 'ordinal', got {value!r}")
        if '_neighbors' in vars(self):  # `__init__` sets up the rest first.
            schema = self.store.schema
            if name == 'num_neighbors':
                graph = self._graph
                others = [] if graph is None else other_relations(graph, schema)
                self._fanouts = read_fanouts(value, schema, others)
                if graph is not None and others:
                    self._neighbors = Neighbors(graph, schema, self._fanouts)
            elif name == 'data':
                self.check_graph(value)
            elif name == 'edge_type' and value and tuple(value) != schema.interacts:
                raise ValueError("Another 'edge_type' needs a sampler of its own")
        self.__dict__.pop('_options', None)  # The checked arguments, which are cached.
        super().__setattr__(name, value)

    def check_graph(self, data: Events) -> None:
        """Raises `ValueError` unless the sampled ids mean the same in `data`.

        :meta private:
        """
        is_same = is_same_graph(self.store, store_of(data, self.store.schema.interacts))
        if is_same and self._neighbors is not None and isinstance(data, HeteroData):
            is_same = self._neighbors.fits(data)
        if not is_same:
            raise ValueError(
                f'The {type(self).__name__} is of another graph than the loader, or '
                f'the graph has changed since. Each graph of a split needs its own.'
            )

    def sample(self, user: Tensor, cutoff: Tensor) -> Sample:
        """Samples for each user, from the events whose ordinal is up to its cutoff."""
        return self.sample_all_relations(self._find(user, cutoff, 'ordinal'))

    def sample_all_relations(self, seeds: Histories) -> Sample:
        """`sample_histories`, and then the graph's other relations.

        :meta private:
        """
        out = self.sample_histories(seeds)
        self._add_neighbors(out, seeds, by_time=False)
        return self._finish(out)

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> Sample:
        """Samples for `NodeLoader`. A seed without a time sees all events."""
        schema = self.store.schema
        self._prepare_loader()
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
        by_time = index.time is not None and self.time_attr == 'time'
        self._add_neighbors(out, seeds, by_time)
        out.metadata = (index.input_id, index.time)
        return self._finish(out)

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> Sample:
        """Samples for `LinkLoader`, from what is strictly before each link's time.

        So a sub-graph does not depend on the link's item or label. A link without a
        time sees all but the edges between its user and its item.
        """
        store, size = self.store, len(index.row)
        if index.input_type != store.schema.interacts:
            raise ValueError(
                f'The links must be of the type {store.schema.interacts}, got '
                f'{index.input_type}'
            )
        check_index(index.col, store.num_items, "The links' items")
        self._prepare_loader()
        seeds = self._find(index.row, index.time, self.time_attr)
        scored = index.col.long().cpu()
        if neg_sampling is not None:
            now = None if index.time is None else seeds.time
            scored = torch.cat([scored, self._negatives.draw(neg_sampling, size, now)])
        if index.time is not None:
            seeds = self._before(seeds, index.time)

        # A scored item's sub-graph is cut as that of its link's user is.
        link = np.arange(size + len(scored) * self.item_subgraphs) % max(size, 1)
        seeds, label = seeds[link], scored.numpy()[link] if index.time is None else None
        if self.item_subgraphs:
            item = np.append(np.full(size, -1), scored.numpy())
            out = self._sample_around(item, seeds, label)
        else:
            out = self.sample_histories(seeds, label)
        pair = None if label is None else (seeds.user, label)
        self._add_neighbors(out, seeds, by_time=True, link=pair)
        if self.item_subgraphs:
            out.batch = {t: graph % max(size, 1) for t, graph in out.batch.items()}
        else:
            add_lone_items(out, scored, size, store.schema)
        out.metadata = link_metadata(index, neg_sampling, len(scored))
        return self._finish(out)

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
        """Each node's view of the other relations, which is that of its seed.

        A cutoff does not order their edges among events of the same time, so it hides
        the edges of its own time.
        """
        view = {t: graph.numpy() for t, graph in out.batch.items()}
        timeless = seeds.cutoff >= END
        return view, Views(seeds.time, by_time, timeless, seeds.limit, link=link)

    def _add_neighbors(
        self, out: Sample, seeds: Histories, by_time: bool, link: Link | None = None
    ) -> None:
        if self._neighbors is not None:
            views = self._views(out, seeds, by_time, link)
            self._neighbors.add(out, *views, self._merges_nodes)

    @property
    def _merges_nodes(self) -> bool:
        """Whether a node is in a sub-graph once, however many relations lead to it."""
        return False

    def _finish(self, out: Sample) -> Sample:
        """Post-processes a sample that has all its relations."""
        return out

    def _prepare_loader(self) -> None:
        """Checks the PyG loader that is calling, if any, and completes its batches.

        It cuts the sampled ids out of its own graph, which must be the sampler's.
        """
        if (loader := calling_loader()) is None or loader in _PREPARED_LOADERS:
            return
        has_stores = not isinstance(loader.data, HeteroData)
        if not has_stores:
            self.check_graph(loader.data)
        elif loader.num_workers > 0 and not loader.filter_per_worker:
            raise ValueError(
                'With a feature store and workers, batches get their times only with '
                'filter_per_worker=True'
            )
        if isinstance(loader, LinkLoader) and loader.input_data.time is None:
            tables = self._neighbors.event_tables() if self._neighbors else []
            check_untimed(loader.input_data, loader.neg_sampling, self.store, tables)
        AddSampledAttrs(loader, self._graph if has_stores else None)
        _PREPARED_LOADERS.add(loader)

    def _before(self, seeds: Histories, when: Tensor) -> Histories:
        """Cuts seeds that were looked up at `when` to what is strictly before it."""
        store, since, time = self.store, earliest_meant(when), seeds.time
        if self.time_attr == 'time':
            limit, time = store.limit_at(since, inclusive=False), since
        else:
            limit = store.limit_of(np.ceil(since.clip(-1, END)).astype(np.int64) - 1)
        earlier = Histories.find(store, seeds.user, store.cutoff_of(limit))
        return replace(earlier, cutoff=seeds.cutoff, time=just_before(time))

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
            check_times(self.store, time)
            cutoff = self.store.cutoff_of(self.store.limit_at(time))
            return replace(Histories.find(self.store, users, cutoff), time=time)
        check_cutoffs(self.store, time)
        cutoff = (time.clip(-1, END) // 1).astype(np.int64)
        return Histories.find(self.store, users, cutoff)

    def _name(self, batch: Assembled, node_attrs: tuple[str, ...] = ()) -> Sample:
        """Gives a kernel's output the graph's type names and edge ids."""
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
