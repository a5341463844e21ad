"""Predicts the next film that a MovieLens user likes, also from those they did not.

Ratings of 4 and over are the events, and the lower ones a second relation. Each user's
last liked film tests, and the one before validates.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding
from torch_geometric.data import HeteroData
from torch_geometric.nn import SAGEConv

from torch_geometric_hsal import (
    HSALConv,
    MovieLens,
    NextItemLoader,
    SequelSampler,
    Targets,
    ToSequelGraph,
    evaluate,
    leave_one_out,
)
from torch_geometric_hsal.sampler import NegativeSampler

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--conv', choices=['hsal', 'sage'], default='hsal')
parser.add_argument('--dislikes', type=int, default=10, help='how many a user recalls')
parser.add_argument('--epochs', type=int, default=4)
parser.add_argument('--lr', type=float, default=0.03)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

LIKES, REV_LIKES = ('user', 'likes', 'item'), ('item', 'rev_likes', 'user')
DISLIKED_BY = ('item', 'disliked_by', 'user')
ratings = MovieLens('data/movielens', 'latest-small', features=True)[0]
pairs, time = ratings['interacts'].edge_index, ratings['interacts'].time
liked = ratings['interacts'].edge_attr[:, 0] >= 4

data = HeteroData({t: ratings[t].to_dict() for t in ratings.node_types})
data[LIKES].edge_index, data[LIKES].time = pairs[:, liked], time[liked]
data[DISLIKED_BY].edge_index = pairs[:, ~liked].flip(0)
data[DISLIKED_BY].time = time[~liked]
split = leave_one_out(ToSequelGraph(LIKES)(data))  # It cuts the dislikes too.


def load(graph: HeteroData, targets: Targets, **options: object) -> NextItemLoader:
    caps = {DISLIKED_BY: args.dislikes}
    sampler = SequelSampler(graph, 0, 20, num_hops=1, num_neighbors=caps)
    return NextItemLoader(graph, sampler, targets, batch_size=512, **options)


class Model(torch.nn.Module):
    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.items = Embedding(data['item'].num_nodes, channels)
        torch.nn.init.normal_(self.items.weight, std=0.1)
        self.dislikes = SAGEConv(channels, channels, root_weight=False)
        if args.conv == 'hsal':
            self.likes = HSALConv(channels, residual=True, edge_type=LIKES)
        else:
            self.likes = SAGEConv(channels, channels)

    def forward(self, batch: HeteroData) -> Tensor:
        """A query for each seed. With one hop, a batch has no other users."""
        item = self.items(batch['item'].n_id)
        zeros = item.new_zeros(batch['user'].num_nodes, item.size(1))
        user = self.dislikes((item, zeros), batch[DISLIKED_BY].edge_index)
        if args.conv == 'sage':
            return self.likes((item, user), batch[REV_LIKES].edge_index)
        x, seeds = {'user': user, 'item': item}, {'user': len(user), 'item': 0}
        edges = (batch.edge_index_dict, batch.ordinal_dict)
        return self.likes(x, *edges, num_dst_dict=seeds)['user']


def score(graph: HeteroData, targets: Targets) -> Tensor:
    return torch.cat([model(x) for x in load(graph, targets)]) @ model.items.weight.t()


model = Model()
train = load(*split.train, shuffle=True, negatives=NegativeSampler(split.train.data))
optimizer = torch.optim.AdamW(model.parameters(), args.lr)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, args.epochs * len(train))
for _ in range(args.epochs):
    for batch in train:
        query, pool = model(batch), batch.negatives
        right = (query * model.items(batch['user'].y)).sum(1, keepdim=True)
        wrong = query @ model.items(pool.item).t() - pool.log_q
        logits = torch.cat([right, wrong.masked_fill(pool.blocked, -torch.inf)], 1)
        optimizer.zero_grad()
        F.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long)).backward()
        optimizer.step()
        schedule.step()

model.eval()
val = evaluate(score, split, stage='val', baselines=False)
test = evaluate(score, split)
results = {
    'val': val['hsal']['all']['ndcg@10'],
    'test': test['hsal']['all']['ndcg@10'],
    'baseline': test['popularity']['all']['ndcg@10'],
}
print(
    'NDCG@10: val {val:.3f}, test {test:.3f}, popularity {baseline:.3f}'.format(
        **results
    )
)
