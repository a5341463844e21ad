"""`ContinuationHead` on an encoder that is no graph network: a GRU."""

import argparse

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.utils import to_dense_batch

from torch_geometric_hsal import (
    CandidateSampler,
    ContinuationHead,
    NextItemLoader,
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


class Encoder(torch.nn.Module):
    def __init__(self, num_items: int, channels: int) -> None:
        super().__init__()
        self.table = torch.nn.Parameter(0.05 * torch.randn(num_items, channels))
        self.gru = torch.nn.GRU(channels, channels, batch_first=True)

    def forward(self, batch: HeteroData) -> Tensor:
        events = batch['rev_interacts']
        item, user = events.edge_index[:, events.ordinal.argsort()]
        user, order = user.sort(stable=True)  # By user, and then oldest first.
        x = self.table[batch['item'].n_id[item[order]]]
        x, is_event = to_dense_batch(x, user, batch_size=batch['user'].batch_size)
        return self.gru(x)[0][torch.arange(len(x)), is_event.sum(dim=1) - 1]


def histories(data: HeteroData) -> SequelSampler:
    """One hop from a user is that user's own latest events."""
    return SequelSampler(data, max_items_per_user=10, max_new_users=0, num_hops=1)


encoder, head = Encoder(data['item'].num_nodes, 64), ContinuationHead(64)
optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=0.005)
train, targets = split.train
loader = NextItemLoader(
    train, histories(train), targets, 64, True, candidates=CandidateSampler(train)
)
for epoch in range(1, args.epochs + 1):
    total = 0.0
    for batch in loader:
        query, y = encoder(batch), batch['user'].y
        loss = head.loss(query, encoder.table, batch.candidates, batch.negatives, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f'Epoch {epoch}: loss {total / len(loader):.3f}')


def score(data: HeteroData, targets: Targets) -> Tensor:
    (batch,) = NextItemLoader(data, histories(data), targets, len(targets))
    sampler = CandidateSampler(data)
    found = (sampler.propose(targets), sampler.catalogue(targets))
    return head(encoder(batch), encoder.table, *found)


results = evaluate({'gru': score}, split)
for name, slices in results.items():
    print(f'{name}: NDCG@10 {slices["all"]["ndcg@10"]:.3f}')
