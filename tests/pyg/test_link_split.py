"""Ratings that PyG's `RandomLinkSplit` has split, in the layer and in a loader."""

import pytest
import torch
from strategies import large_graph
from torch_geometric.loader import LinkLoader
from torch_geometric.transforms import RandomLinkSplit

from torch_geometric_hsal import HSALConv, SequelSampler, ToSequelGraph

INTERACTS, REVERSE = ('user', 'interacts', 'item'), ('item', 'rev_interacts', 'user')


@pytest.mark.parametrize('disjoint', [0.0, 0.3])
@pytest.mark.parametrize('again', [False, True])
def test_each_part_is_a_sequel_graph(disjoint, again):
    torch.manual_seed(0)
    data = large_graph(num_users=8, num_items=30, num_events=80)
    data['user'].x, data['item'].x = torch.eye(8), torch.randn(30, 3)
    data[INTERACTS].edge_label = torch.randint(5, (80,))
    data[INTERACTS].edge_attr = data[INTERACTS].time.float().view(-1, 1)
    split = RandomLinkSplit(
        neg_sampling_ratio=0.0,
        disjoint_train_ratio=disjoint,
        edge_types=[INTERACTS],
        rev_edge_types=[REVERSE],
    )
    conv = HSALConv((-1, -1), 4, edge_dim=1)
    for part in split(ToSequelGraph()(data)):
        part = ToSequelGraph()(part) if again else part
        links = part[INTERACTS]
        (batch,) = LinkLoader(
            part,
            SequelSampler(part, item_subgraphs=True),
            (INTERACTS, links.edge_label_index),
            edge_label=links.edge_label,
            batch_size=80,
        )
        assert batch[INTERACTS].edge_label.equal(links.edge_label)
        for graph in (part, batch):
            assert graph[REVERSE].edge_attr[:, 0].equal(graph[REVERSE].time.float())
            edges = (graph.edge_index_dict, graph.ordinal_dict, graph.edge_attr_dict)
            assert conv(graph.x_dict, *edges)['user'].isfinite().all()
