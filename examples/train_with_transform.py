"""Trains the paper's network through `SequelSubgraph` and PyG's `DataLoader`.

`NextItemLoader` gives the same sub-graphs faster. This way lets other transforms in.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import DataLoader

from torch_geometric_hsal import (
    HSALGNN,
    NextItemDataset,
    SequelSubgraph,
    SyntheticSeries,
    Targets,
    evaluate,
    leave_one_out,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--users', type=int, default=300)
parser.add_argument('--epochs', type=int, default=5)
args = parser.parse_args()

torch.manual_seed(0)
data = SyntheticSeries(args.users, 100, 12 * args.users, regime='series')[0]
split = leave_one_out(data)
transform = SequelSubgraph(max_new_users=5, num_hops=2)

model = HSALGNN(data['user'].num_nodes, data['item'].num_nodes, 64, num_layers=2)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
loader = DataLoader(NextItemDataset(*split.train, transform), 64, shuffle=True)
for epoch in range(1, args.epochs + 1):
    total = 0.0
    for batch in loader:
        loss = F.cross_entropy(model.score(model.encode(batch)), batch['user'].y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f'Epoch {epoch}: loss {total / len(loader):.3f}')


def score(data: HeteroData, targets: Targets) -> Tensor:
    loader = DataLoader(NextItemDataset(data, targets, transform), 64)
    return torch.cat([model.score(model.encode(batch)) for batch in loader])


model.eval()
results = evaluate(score, split)
for name, slices in results.items():
    print(f'{name}: NDCG@10 {slices["all"]["ndcg@10"]:.3f}')
