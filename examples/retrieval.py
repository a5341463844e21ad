"""Retrieves 20 films for each MovieLens user with `MIPSKNNIndex`, which needs faiss.

Users and films are embedded apart, each from its own past, and films from their genres
too. The oldest 70% of the ratings train, the next 10% validate and the last 20% test.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding
from torch_geometric import EdgeIndex
from torch_geometric.data import HeteroData
from torch_geometric.loader import NodeLoader
from torch_geometric.metrics import LinkPredRecall
from torch_geometric.nn import HeteroConv, MIPSKNNIndex, SAGEConv
from torch_geometric.utils import scatter

from torch_geometric_hsal import HSALConv, MovieLens, SequelSampler

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--conv', choices=['hsal', 'sage'], default='hsal')
parser.add_argument('--epochs', type=int, default=1)
parser.add_argument('--lr', type=float, default=0.01)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

RATES, REV_RATES = ('user', 'interacts', 'item'), ('item', 'rev_interacts', 'user')
GENRE_OF = ('genre', 'of', 'item')
data = MovieLens('data/movielens', 'latest-small', features=True)[0]
genres = data['item'].pop('x')
data['genre'].num_nodes = genres.size(1)
data[GENRE_OF].edge_index = genres.t().nonzero().t()
pairs, time = data[RATES].edge_index, data[RATES].time
num_users, num_items = data['user'].num_nodes, data['item'].num_nodes
# For each k from 0 to 100, the time before which k% of the ratings lie.
cuts = time.sort().values[torch.arange(100) * len(time) // 100]
cuts = torch.cat([cuts, time.max().view(1) + 1])
sampler = SequelSampler(data, 0, 20, 10, num_hops=1, num_neighbors={GENRE_OF: 5})


class Model(torch.nn.Module):
    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.items = Embedding(num_items, channels)
        self.ages = Embedding(16, channels)
        self.genres = Embedding(genres.size(1), channels)
        for table in (self.items, self.ages, self.genres):
            torch.nn.init.normal_(table.weight, std=0.1)
        self.from_genres = SAGEConv(channels, channels, root_weight=False)
        if args.conv == 'hsal':
            self.conv = HSALConv(channels, residual=True)
        else:
            convs = {t: SAGEConv(channels, channels) for t in (RATES, REV_RATES)}
            self.conv = HeteroConv(convs)

    def forward(self, batch: HeteroData, cut: Tensor) -> dict[str, Tensor]:
        """The vectors of the seeds. Users have none of their own, so may be new."""
        seeds = {t: counts[0] for t, counts in batch.num_sampled_nodes_dict.items()}
        x = {}
        # A neighbour brings the age of its rating, in doublings of a day. The ages of
        # a film's users show whether it is in demand.
        for edge_type in (RATES, REV_RATES):
            sender, edges = edge_type[0], batch[edge_type]
            age = (2 + (cut - edges.time) / 86_400).log2().long().clamp(max=15)
            size = batch[sender].num_nodes
            x[sender] = self.ages(scatter(age, edges.edge_index[0], 0, size, 'min'))
        x['item'] = item = x['item'] + self.items(batch['item'].n_id)
        if args.conv == 'hsal':
            x = self.conv(
                x, batch.edge_index_dict, batch.ordinal_dict, num_dst_dict=seeds
            )
        else:
            x = self.conv(x, batch.edge_index_dict)
        pair = (self.genres(batch['genre'].n_id), item[: seeds['item']])
        by_genre = self.from_genres(pair, batch[GENRE_OF].edge_index)
        return {
            'user': x['user'][: seeds['user']],
            'item': x['item'][: seeds['item']] + by_genre,
        }


def embed(node_type: str, node: Tensor, cut: Tensor) -> Tensor:
    """The vectors of some nodes, from the ratings before `cut`."""
    times = (cut - 1).repeat(len(node))
    (batch,) = NodeLoader(data, sampler, (node_type, node), times, batch_size=len(node))
    return model(batch, cut)[node_type]


def rated(start: Tensor, end: Tensor) -> Tensor:
    """`[users, films]`: who rated what from `start` until before `end`."""
    user, item = pairs[:, (start <= time) & (time < end)]
    mask = torch.zeros(num_users, num_items, dtype=torch.bool)
    mask[user, item] = True
    return mask


def period_loss(cut: Tensor, end: Tensor) -> Tensor:
    """Asks what the index will be asked: at `cut`, for all ratings until `end`.

    Predicting each rating from the one just before would teach little about the users
    who have none yet, and they are most of a period's.
    """
    seen = rated(cuts[0], cut)
    coming = rated(cut, end) & ~seen
    user, item = coming.any(1).nonzero()[:, 0], seen.any(0).nonzero()[:, 0]
    logits = embed('user', user, cut) @ embed('item', item, cut).t()
    logits = logits.masked_fill(seen[user][:, item], -1e9)
    # Each user weighs the same, as in the recall.
    return F.cross_entropy(logits, F.normalize(coming[user][:, item].float(), p=1))


def recall(user: Tensor, item: Tensor, cut: Tensor, end: Tensor) -> float:
    """Recall@20 of the ratings from `cut` to `end`, among the films not yet rated."""
    rater, film = pairs[:, time < cut]
    known, place = film.unique(return_inverse=True)  # Others are not out yet.
    seen = EdgeIndex(torch.stack([rater, place]), sparse_size=(num_users, len(known)))
    _, top = MIPSKNNIndex(item[known]).search(user, 20, seen.sort_by('row')[0])
    metric = LinkPredRecall(20)
    metric.update(known[top], pairs[:, (cut <= time) & (time < end)])
    return float(metric.compute())


model = Model()
optimizer = torch.optim.AdamW(model.parameters(), args.lr)
starts = torch.arange(1, 70)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, args.epochs * len(starts))
for _ in range(args.epochs):
    for k in starts[torch.randperm(len(starts))].tolist():
        optimizer.zero_grad()
        period_loss(cuts[k], cuts[min(k + 10, 70)]).backward()
        optimizer.step()
        schedule.step()

model.eval()
results, periods = {}, {'val': cuts[[70, 80]], 'test': cuts[[80, 100]]}
for name, (cut, end) in periods.items():
    with torch.no_grad():
        user = embed('user', torch.arange(num_users), cut)
        item = embed('item', torch.arange(num_items), cut)
    results[name] = recall(user, item, cut, end)
for name, start in [('popularity', cuts[0]), ('baseline', cuts[70])]:
    count = rated(start, cuts[80]).sum(0).float().view(-1, 1)
    results[name] = recall(torch.ones(num_users, 1), count, *periods['test'])
print(
    'Recall@20: val {val:.3f}, test {test:.3f}, popularity {popularity:.3f}, '
    'recent popularity {baseline:.3f}'.format(**results)
)
