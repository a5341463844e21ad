import math

import torch
from torch_geometric.sampler import (
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NegativeSampling,
)

from ..data import Schema


def add_links(
    out: HeteroSamplerOutput,
    links: EdgeSamplerInput,
    negatives: NegativeSampling | None,
    schema: Schema,
    num_items: int,
) -> None:
    """Adds the items to score to a sample of the links' users, as `LinkLoader` needs.

    The items become leading nodes without edges. A negative shares the user, and so
    the sub-graph, of a positive.
    """
    size, item = len(links.row), links.col.long()
    if negatives is not None:
        count = math.ceil(size * negatives.amount)
        item = torch.cat([item, negatives.sample(count, 'dst', num_items)])
    item_node = torch.arange(len(item))
    user_node = item_node % max(size, 1)

    out.node[schema.item] = torch.cat([item, out.node[schema.item]])
    graph = out.batch[schema.user][user_node]  # Seeds may share a timeline.
    out.batch[schema.item] = torch.cat([graph, out.batch[schema.item]])
    out.num_sampled_nodes[schema.item][0] += len(item)
    for edge_type in schema.edge_types:
        for ends, node_type in zip((out.row, out.col), edge_type[::2]):
            if node_type == schema.item:
                ends[edge_type] = ends[edge_type] + len(item)

    if negatives is not None and negatives.is_triplet():
        negative = item_node[size:].view(-1, size).t().squeeze(1)
        pairs = (user_node[:size], item_node[:size], negative)
        out.metadata = (links.input_id, *pairs, links.time)
        return
    label = links.label
    if negatives is not None:
        label = torch.ones(size) if label is None else label
        label = torch.cat([label, label.new_zeros(len(item) - size, *label.shape[1:])])
    time = None if links.time is None else links.time[user_node]
    out.metadata = (links.input_id, torch.stack([user_node, item_node]), label, time)
