"""What PyG's loaders need beside the sub-graphs: attributes, negatives and links."""

import inspect
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling

from ..data.relations import as_times
from ..data.structure import incoming_types
from ..events.schema import Schema
from ..events.store import EventStore
from .sample import Sample


def calling_loader() -> NodeLoader | LinkLoader | None:
    """The PyG loader that is asking for a sample, if any.

    A loader tells its sampler nothing of itself, so only the call stack leads to it.
    """
    callers = (NodeLoader.collate_fn.__code__, LinkLoader.collate_fn.__code__)
    frame = inspect.currentframe()
    while frame is not None and frame.f_code not in callers:
        frame = frame.f_back
    return None if frame is None else frame.f_locals['self']


class AddSampledAttrs:
    """Gives the batches of a PyG loader the attributes that it would leave out.

    These are the sample's own, such as a timeline's `item_id`. A loader over a feature
    store also reads nothing of the edges, so its batches get what they lack from the
    sampler's `graph`. It wraps the loader's two transforms, which run as before.
    """

    def __init__(
        self, loader: NodeLoader | LinkLoader, graph: HeteroData | None
    ) -> None:
        self.graph = graph
        self.transform_sample = loader.transform_sampler_output
        self.transform = loader.transform
        loader.transform_sampler_output, loader.transform = self.keep_sample, self

    def keep_sample(self, out: Sample) -> Sample:
        self.out = out if self.transform_sample is None else self.transform_sample(out)
        return self.out

    def __call__(self, batch: HeteroData) -> Any:
        for key, values in getattr(self.out, 'node_attrs', {}).items():
            batch.set_value_dict(key, values)
        if self.graph is not None:
            known = self.out.to_data(self.graph)
            for store_type, store in (*known.node_items(), *known.edge_items()):
                for key, value in store.items():
                    # The graph's positions are ranks, and a store's may be years.
                    if key not in batch[store_type] or key == 'position':
                        batch[store_type][key] = value
        return batch if self.transform is None else self.transform(batch)


class ReleasedItems:
    """Draws negatives among the items that are released by a link's time."""

    def __init__(self, release: np.ndarray) -> None:
        self.release = release
        self._order: np.ndarray | None = None

    def draw(
        self, negatives: NegativeSampling, num_links: int, time: np.ndarray | None
    ) -> Tensor:
        """Returns the negatives. The `k`-th is for link `k % num_links`.

        Where no item with a weight is released yet, the first to be released is taken.
        """
        count = math.ceil(num_links * negatives.amount)
        item = negatives.sample(count, 'dst', len(self.release)).cpu()
        if time is None:
            return item
        now = np.resize(time, count)
        early = self.release[item.numpy()] > now
        if early.any():
            item[early] = self._draw_released(now[early], negatives.dst_weight)
        return item

    def _draw_released(self, now: np.ndarray, weight: Tensor | None) -> Tensor:
        if self._order is None:
            self._order = self.release.argsort(stable=True)
        order = torch.from_numpy(self._order)
        num_out = torch.from_numpy(self.release.searchsorted(now, 'right', self._order))
        lots = torch.rand(len(now), dtype=torch.float64)
        if weight is None:
            return order[(lots * num_out).long()]
        total = weight.cpu()[order].double().cumsum(0)
        lots *= total[(num_out - 1).clamp(min=0)]
        return order[torch.searchsorted(total, lots, right=True)]


def earliest_meant(time: Tensor) -> np.ndarray:
    """The earliest time that each link may have had before it was rounded to its type.

    In float32 a link's time can lie just after its own event, which must stay hidden.
    """
    if not time.is_floating_point() or time.dtype == torch.float64:
        return as_times(time)
    below = time.nextafter(torch.full_like(time, -torch.inf))
    return np.nextafter(as_times(below), np.inf)


def check_untimed(
    links: EdgeSamplerInput,
    negatives: NegativeSampling | None,
    store: EventStore,
    event_tables: list[str],
) -> None:
    """Refuses links without times where hiding each one's own edges is not enough."""
    label = links.label
    # Drawn negatives share their positive's sub-graph, and ratings have no negatives.
    has_negatives = negatives is None if label is None else len(label.unique()) <= 2
    is_one_type = bool(incoming_types(store.schema))
    if not (has_negatives or event_tables or is_one_type):
        return
    user, item = (store.columns[x].astype(np.int64) for x in ('user', 'item'))
    events = user << 32 | item
    is_event = np.isin((links.row.long() << 32 | links.col).cpu().numpy(), events)
    if has_negatives and is_event.any() and not is_event.all():
        raise ValueError(
            "The links need 'edge_label_time': some are events of the graph and some "
            'are not, so a hidden event would give the label away. Or take them out '
            "of the graph, as RandomLinkSplit does with 'disjoint_train_ratio'."
        )
    is_mirrored = is_one_type and np.isin(item << 32 | user, events).all()
    if is_mirrored and (is_event & (links.row != links.col).cpu().numpy()).any():
        raise ValueError(
            "The graph is undirected, so a link's mirror image would give it away. "
            'Take the links out of the graph, as RandomLinkSplit does with '
            "'disjoint_train_ratio', or give both directions one 'time' and pass it as "
            "'edge_label_time'."
        )
    if event_tables and is_event.any():
        raise ValueError(
            f"The links need 'edge_label_time': without it, their own nodes among "
            f'{event_tables} would give them away'
        )


def add_lone_items(out: Sample, item: Tensor, num_links: int, schema: Schema) -> None:
    """Puts the items to score in front of the others, as nodes without edges."""
    known = out.node[schema.item]
    out.extend_node_attrs(schema.item, item, items=True)
    for values in out.node_attrs.values():
        values[schema.item] = values[schema.item].roll(len(item), dims=0)
    out.node[schema.item] = torch.cat([item, known])
    user_node = torch.arange(len(item)) % max(num_links, 1)
    graph = out.batch[schema.user][user_node]  # Seeds may share a timeline.
    out.batch[schema.item] = torch.cat([graph, out.batch[schema.item]])
    out.num_sampled_nodes[schema.item][0] += len(item)
    for edge_type in out.row:
        for ends, end_type in zip((out.row, out.col), edge_type[::2]):
            if end_type == schema.item:
                ends[edge_type] += len(item)


def link_metadata(
    links: EdgeSamplerInput, negatives: NegativeSampling | None, num_scored: int
) -> tuple[Any, ...]:
    """The `metadata` that `LinkLoader` expects: the links' nodes, labels and times.

    The links' users and the scored items must be the first nodes of their types.
    A negative shares the user, and so the sub-graph, of a positive.
    """
    size, item_node = len(links.row), torch.arange(num_scored)
    user_node = item_node % max(size, 1)
    if negatives is not None and negatives.is_triplet():
        negative = item_node[size:].view(-1, size).t().squeeze(1)
        return links.input_id, user_node[:size], item_node[:size], negative, links.time
    label = links.label
    if negatives is not None:
        label = torch.ones(size) if label is None else label
        label = torch.cat([label, label.new_zeros(num_scored - size, *label.shape[1:])])
    time = None if links.time is None else links.time[user_node]
    return links.input_id, torch.stack([user_node, item_node]), label, time
