"""`HSALConv` in a model and a training loop of one's own, fed by PyG's `NodeLoader`."""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import NodeLoader

from torch_geometric_hsal import (
    HSALConv,
    SequelSampler,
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


class Model(torch.nn.Module):
    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        self.embeddings = torch.nn.ModuleDict(
            {
                t: torch.nn.Embedding(data[t].num_nodes, channels)
                for t in data.node_types
            }
        )
        self.convs = torch.nn.ModuleList(
            HSALConv(channels, dropout=0.3) for _ in range(2)
        )
        self.lin = torch.nn.Linear(channels, data['item'].num_nodes)

    def forward(self, batch: HeteroData) -> Tensor:
        x_dict = {t: self.embeddings[t](batch[t].n_id) for t in batch.node_types}
        for conv in self.convs:
            x_dict = conv(x_dict, batch.edge_index_dict, batch.ordinal_dict)
        return self.lin(x_dict['user'][: batch['user'].batch_size])


def make_loader(data: HeteroData, targets: Targets, shuffle: bool) -> NodeLoader:
    # Ordinals have no ties, so a cutoff always lies before its target.
    sampler = SequelSampler(data, max_new_users=5, time_attr='ordinal', num_hops=2)
    seeds = {'input_nodes': ('user', targets.user), 'input_time': targets.cutoff}
    return NodeLoader(data, sampler, **seeds, batch_size=64, shuffle=shuffle)


def score(data: HeteroData, targets: Targets) -> Tensor:
    return torch.cat([model(batch) for batch in make_loader(data, targets, False)])


model = Model()
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
loader = make_loader(*split.train, shuffle=True)
for epoch in range(1, args.epochs + 1):
    total = 0.0
    for batch in loader:
        y = split.train.targets.item[batch['user'].input_id]
        loss = F.cross_entropy(model(batch), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f'Epoch {epoch}: loss {total / len(loader):.3f}')

model.eval()
results = evaluate(score, split)
for name, slices in results.items():
    print(f'{name}: NDCG@10 {slices["all"]["ndcg@10"]:.3f}')
