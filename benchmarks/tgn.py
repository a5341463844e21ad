"""PyG's TGN as a rival in `streaming.py`, for events within one node type.

It has the sizes of PyG's example: widths of 100 and ten neighbours. Dot products as
scores, and batches of 50 in place of 200, validated better. It learns by a softmax over
100 negatives, and its time encoding has fixed frequencies that cover the log. In the
test its memory is updated after each event, so that it sees what the other models do.
"""

import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import Linear
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import (
    IdentityMessage,
    LastAggregator,
    LastNeighborLoader,
)

from torch_geometric_hsal import Split, Targets
from torch_geometric_hsal.data import Schema, Stage
from torch_geometric_hsal.evaluation import Score

WIDTH, BATCH_SIZE, NUM_NEGATIVES, EPOCHS, RATE = 100, 50, 100, 10, 0.001


class TGN(torch.nn.Module):
    """It reads the log from its start, and `done` counts the events so far."""

    def __init__(self, data: HeteroData) -> None:
        super().__init__()
        schema = Schema.of(data)
        events, self.num_nodes = data[schema.interacts], data[schema.user].num_nodes
        order = events.ordinal.argsort()
        self.src, self.dst = events.edge_index[:, order]
        self.time = events.time[order] - events.time.min()
        message = IdentityMessage(1, WIDTH, WIDTH)
        self.memory = TGNMemory(
            self.num_nodes, 1, WIDTH, WIDTH, message, LastAggregator()
        )
        clock = self.memory.time_enc.lin.requires_grad_(False)
        clock.weight.copy_(torch.logspace(0, -9, WIDTH).view(-1, 1))
        clock.bias.zero_()
        self.neighbors = LastNeighborLoader(self.num_nodes, size=10)
        self.conv = TransformerConv(WIDTH, WIDTH // 2, 2, dropout=0.1, edge_dim=WIDTH)
        self.lin_src, self.lin_dst = Linear(WIDTH, WIDTH), Linear(WIDTH, WIDTH)
        self.done = 0

    def embed(self, node: Tensor) -> Tensor:
        n_id, edge_index, e_id = self.neighbors(node.unique())
        age = self.time[self.done - 1] - self.time[e_id]
        x, edge_attr = self.memory(n_id)[0], self.memory.time_enc(age.float())
        return self.conv(x, edge_index, edge_attr)[torch.searchsorted(n_id, node)]

    def link(self, src: Tensor, dst: Tensor) -> Tensor:
        return self.lin_src(src) @ self.lin_dst(dst).t() / WIDTH**0.5

    def read_until(self, stop: int) -> None:
        src, dst, time = (x[self.done : stop] for x in (self.src, self.dst, self.time))
        if len(src) > 0:
            self.memory.update_state(src, dst, time, torch.zeros(len(src), 1))
            self.neighbors.insert(src, dst)
            self.done = stop

    def train_epoch(self, optimizer: torch.optim.Optimizer, num_events: int) -> None:
        self.train()
        self.memory.reset_state()
        self.neighbors.reset_state()
        self.done = 0
        for rows in torch.arange(num_events).split(BATCH_SIZE):
            negatives = torch.randint(self.num_nodes, (NUM_NEGATIVES,))
            nodes = torch.cat([self.src[rows], self.dst[rows], negatives])
            src, dst, others = self.embed(nodes).split_with_sizes(
                [len(rows), len(rows), NUM_NEGATIVES]
            )
            logits = [self.link(src, dst).diag().view(-1, 1), self.link(src, others)]
            loss = cross_entropy(torch.cat(logits, dim=1), torch.zeros_like(rows))
            self.read_until(int(rows[-1]) + 1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            self.memory.detach()
        with torch.no_grad():
            self.eval()

    def score(self, _: HeteroData, targets: Targets, batch_size: int) -> Tensor:
        """For targets in the order of time. A batch sees what its first one may."""
        scores = []
        for rows in torch.arange(len(targets)).split(batch_size):
            self.read_until(int(targets.cutoff[rows[0]]) + 1)
            x = self.embed(torch.arange(self.num_nodes))
            scores.append(self.link(x[targets.user[rows]], x))
        return torch.cat(scores)


def train(split: Split, mrr: Callable[[Score, Stage], float]) -> Score:
    """The test's score function, from the epoch with the best `mrr` on validation."""
    model, tries = TGN(split.test.data), []
    optimizer = torch.optim.Adam(model.parameters(), RATE)
    for epoch in range(EPOCHS):
        model.train_epoch(optimizer, len(split.train.targets))
        val = mrr(partial(model.score, batch_size=BATCH_SIZE), split.val)
        print(f'TGN, epoch {epoch + 1}: val MRR {val:.4f}', flush=True)
        tries.append((val, copy.deepcopy(model)))
    best = max(tries, key=lambda x: x[0])[1]
    return partial(best.score, batch_size=1)
