"""Adds sequels to a link predictor on a `('user', 'rates', 'movie')` graph.

The same model is trained without and with them. What it takes is marked NEW.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.metrics import LinkPredNDCG
from torch_geometric.nn import HeteroConv, SAGEConv
from torch_geometric.transforms import ToUndirected

from torch_geometric_hsal import HSALConv, SyntheticSeries, ToSequelGraph

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--users', type=int, default=1000)
parser.add_argument('--steps', type=int, default=200)
args = parser.parse_args()

RATES, REV_RATES = ('user', 'rates', 'movie'), ('movie', 'rev_rates', 'user')
made_up = SyntheticSeries(args.users, 100, 12 * args.users, regime='series')[0]
ratings = made_up['interacts'].edge_index  # Oldest first.
periods = ratings.tensor_split(20, dim=1)


def graph_before(period: int, sequels: bool) -> HeteroData:
    data = HeteroData()
    data['user'].num_nodes = made_up['user'].num_nodes
    data['movie'].num_nodes = made_up['item'].num_nodes
    data[RATES].edge_index = torch.cat(periods[:period], dim=1)
    data = ToUndirected()(data)
    if sequels:  # NEW. It must follow `ToUndirected`: sequel edges go one way.
        data['movie'].series = made_up['item'].series
        data['movie'].position = made_up['item'].position
        data = ToSequelGraph()(data)
    return data


class Model(torch.nn.Module):
    def __init__(self, sequels: bool, channels: int = 64) -> None:
        super().__init__()
        self.movies = torch.nn.Embedding(made_up['item'].num_nodes, channels)
        self.hsal = HSALConv(channels, edge_type=RATES) if sequels else None  # NEW
        self.sage = HeteroConv({t: SAGEConv(-1, channels) for t in (RATES, REV_RATES)})

    def forward(self, data: HeteroData) -> Tensor:
        users = torch.zeros(data['user'].num_nodes, self.movies.embedding_dim)
        x_dict = {'user': users, 'movie': self.movies.weight}
        if self.hsal is not None:  # NEW
            x_dict = self.hsal(x_dict, data.edge_index_dict, data.ordinal_dict)
        x_dict = self.sage(x_dict, data.edge_index_dict)
        scores = x_dict['user'] @ x_dict['movie'].t()
        return scores.index_put(tuple(data[RATES].edge_index), torch.tensor(-torch.inf))


results = {}
for sequels in (False, True):
    torch.manual_seed(0)
    model = Model(sequels)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for period in torch.randint(5, 19, (args.steps,)).tolist():
        user, movie = periods[period]
        loss = F.cross_entropy(model(graph_before(period, sequels))[user], movie)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    metric = LinkPredNDCG(10)
    metric.update(model(graph_before(19, sequels)).topk(10).indices, periods[19])
    results[sequels] = float(metric.compute())
    print(
        f'{"With" if sequels else "Without"} HSALConv: NDCG@10 {results[sequels]:.3f}'
    )
