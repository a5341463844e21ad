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
from torch_geometric.loader import LinkLoader, NodeLoader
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
val_cut, test_cut = time.sort().values[[int(x * len(time)) for x in (0.7, 0.8)]]
# A film is no negative before its first rating.
data['item'].release = torch.full((num_items,), time.max()).scatter_reduce(
    0, pairs[1], time, 'amin'
)

sampler = SequelSampler(
    data, 0, 20, 10, num_hops=1, num_neighbors={GENRE_OF: 5}, item_subgraphs=True
)
train = LinkLoader(
    data,
    sampler,
    edge_label_index=(RATES, pairs[:, time < val_cut]),
    edge_label_time=time[time < val_cut] - 1,
    neg_sampling={'mode': 'triplet', 'amount': 2},
    batch_size=512,
    shuffle=True,
)


class Model(torch.nn.Module):
    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        self.items = Embedding(num_items, channels)
        self.genres = Embedding(genres.size(1), channels)
        torch.nn.init.normal_(self.items.weight, std=0.1)
        self.from_genres = SAGEConv(channels, channels, root_weight=False)
        if args.conv == 'hsal':
            self.conv = HSALConv(channels, residual=True)
        else:
            convs = {t: SAGEConv(channels, channels) for t in (RATES, REV_RATES)}
            self.conv = HeteroConv(convs)

    def forward(self, batch: HeteroData) -> dict[str, Tensor]:
        """The vectors of the seeds. Users have none of their own, so may be new."""
        seeds = {t: counts[0] for t, counts in batch.num_sampled_nodes_dict.items()}
        item = self.items(batch['item'].n_id)
        x = {'user': item.new_ones(batch['user'].num_nodes, item.size(1)), 'item': item}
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


@torch.no_grad()
def embed(node_type: str, cut: Tensor) -> Tensor:
    times = torch.full((data[node_type].num_nodes,), cut - 1)
    loader = NodeLoader(data, sampler, node_type, times, batch_size=2048)
    return torch.cat([model(batch)[node_type] for batch in loader])


def recall(user: Tensor, item: Tensor, cut: Tensor, end: Tensor) -> float:
    """Recall@20 of the ratings from `cut` to `end`, among the films not yet rated."""
    rater, rated = pairs[:, time < cut]
    known, place = rated.unique(return_inverse=True)  # Others are not out yet.
    seen = EdgeIndex(torch.stack([rater, place]), sparse_size=(num_users, len(known)))
    _, top = MIPSKNNIndex(item[known]).search(user, 20, seen.sort_by('row')[0])
    metric = LinkPredRecall(20)
    metric.update(known[top], pairs[:, (cut <= time) & (time < end)])
    return float(metric.compute())


model = Model()
optimizer = torch.optim.AdamW(model.parameters(), args.lr)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, args.epochs * len(train))
for _ in range(args.epochs):
    for batch in train:
        x, items = model(batch), batch['item']
        offered = torch.cat([items.dst_pos_index.view(-1, 1), items.dst_neg_index], 1)
        logits = (x['user'][batch['user'].src_index, None] * x['item'][offered]).sum(2)
        optimizer.zero_grad()
        (-F.log_softmax(logits, 1)[:, 0].mean()).backward()
        optimizer.step()
        schedule.step()

model.eval()
periods = {'val': (val_cut, test_cut), 'test': (test_cut, time.max() + 1)}
results = {
    name: recall(embed('user', cut), embed('item', cut), cut, end)
    for name, (cut, end) in periods.items()
}
count = scatter((time < test_cut).float(), pairs[1], dim_size=num_items).view(-1, 1)
results['baseline'] = recall(torch.ones(num_users, 1), count, *periods['test'])
print(
    'Recall@20: val {val:.3f}, test {test:.3f}, popularity {baseline:.3f}'.format(
        **results
    )
)
