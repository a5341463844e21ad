"""Batches from PyG's own temporal sampler."""

import pytest
import torch
from checks import WIDTH
from torch.testing import assert_close
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_EDGE_TIME_NEIGHBOR_SAMPLE

from torch_geometric_hsal import HSALGNN

pytestmark = pytest.mark.skipif(
    not WITH_EDGE_TIME_NEIGHBOR_SAMPLE, reason='pyg-lib is not installed'
)


def test_a_seed_sees_the_graph_as_it_was(data):
    users, times = torch.tensor([0, 1, 0, 2]), torch.tensor([40, 80, 70, 5])
    loader = NeighborLoader(
        data,
        num_neighbors=[-1, -1],
        input_nodes=('user', users),
        input_time=times,
        time_attr='time',
        batch_size=4,
    )
    batch = next(iter(loader))
    assert batch['sequel_of'].num_edges > 0
    model = HSALGNN(3, 5, WIDTH, num_layers=2).double().eval()

    def queries(graph):
        return model(model.embed(graph), graph.edge_index_dict, graph.ordinal_dict)

    def until(time):
        known = data['interacts'].time <= time
        return data.edge_subgraph(dict.fromkeys(data.edge_types[:2], known))

    expected = torch.stack([queries(until(t))[u] for u, t in zip(users, times)])
    assert_close(queries(batch)[:4], expected)
    assert_close(model.encode(batch), expected)
