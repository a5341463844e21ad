"""Predicts MovieLens ratings from the earlier ones, which are the `edge_attr`.

The oldest 70% of the ratings train, the next 10% validate and the last 20% test.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding, Linear, ReLU, Sequential
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader
from torch_geometric.nn import HeteroConv, SAGEConv

from torch_geometric_hsal import HSALConv, MovieLens, SequelSampler

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--conv', choices=['hsal', 'sage'], default='hsal')
parser.add_argument('--epochs', type=int, default=1)
parser.add_argument('--lr', type=float, default=0.03)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

RATES, REV_RATES = ('user', 'interacts', 'item'), ('item', 'rev_interacts', 'user')
data = MovieLens('data/movielens', 'latest-small', features=True)[0]
ratings, genres = data[RATES], data['item'].pop('x')
oldest_first = ratings.ordinal.argsort()
parts = oldest_first.tensor_split([int(x * len(oldest_first)) for x in (0.7, 0.8)])
mean = ratings.edge_attr[parts[0]].mean()
ratings.edge_attr = data[REV_RATES].edge_attr = ratings.edge_attr - mean

# The user and the film of a link each get their latest ratings from before it.
sampler = SequelSampler(data, 0, 20, 20, num_hops=1, item_subgraphs=True)
train, val, test = (
    LinkLoader(
        data,
        sampler,
        edge_label_index=(RATES, ratings.edge_index[:, part]),
        edge_label=ratings.edge_attr[part, 0],
        edge_label_time=ratings.time[part],
        batch_size=512,
        shuffle=part is parts[0],
    )
    for part in parts
)


class Model(torch.nn.Module):
    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.users = Embedding.from_pretrained(
            torch.zeros(data['user'].num_nodes, channels), freeze=False
        )  # Zeros suit the users who only come after the training period.
        self.items = Embedding.from_pretrained(
            torch.zeros(len(genres), channels), freeze=False
        )
        self.genres = Linear(genres.size(1), channels)
        if args.conv == 'hsal':
            self.conv = HSALConv(channels, edge_dim=1)
        else:
            convs = {t: SAGEConv(channels, channels) for t in (RATES, REV_RATES)}
            self.conv = HeteroConv(convs)
        self.decoder = Sequential(
            Linear(2 * channels, channels), ReLU(), Linear(channels, 1)
        )

    def forward(self, batch: HeteroData) -> Tensor:
        items = self.items.weight + self.genres(genres)
        x = {
            'user': self.users(batch['user'].n_id),
            'item': F.embedding(batch['item'].n_id, items),
        }
        edges, stars = batch.edge_index_dict, batch.edge_attr_dict
        if args.conv == 'hsal':  # Only the seeds, which come first, need an output.
            seeds = {t: counts[0] for t, counts in batch.num_sampled_nodes_dict.items()}
            x = self.conv(x, edges, batch.ordinal_dict, stars, num_dst_dict=seeds)
        else:  # `SAGEConv` takes no edge features.
            x = self.conv(x, edges)
        user, item = batch[RATES].edge_label_index
        return self.decoder(torch.cat([x['user'][user], x['item'][item]], 1)).view(-1)


@torch.no_grad()
def rmse(loader: LinkLoader) -> float:
    errors = [model(batch) - batch[RATES].edge_label for batch in loader]
    return float(torch.cat(errors).square().mean().sqrt())


model = Model()
optimizer = torch.optim.AdamW(model.parameters(), args.lr)
steps = args.epochs * len(train)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
for _ in range(args.epochs):
    for batch in train:
        optimizer.zero_grad()
        F.mse_loss(model(batch), batch[RATES].edge_label).backward()
        optimizer.step()
        schedule.step()

model.eval()
constant = float(ratings.edge_attr[parts[2]].square().mean().sqrt())
results = {'val': rmse(val), 'test': rmse(test), 'baseline': constant}
print(
    'RMSE: val {val:.3f}, test {test:.3f}, a constant {baseline:.3f}'.format(**results)
)
