"""Trains PyG's LightGCN with its BPR loss, as a source of checkpoints."""

import time
from itertools import count
from typing import Any

import torch
import torch_geometric
from rivals import Checkpoints, Vectors, history
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.nn import LGConv, LightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from torch_geometric_hsal.data import Split


class _SymmetricProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor, x: Tensor) -> Tensor:
        ctx.matrix = matrix
        return matrix @ x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix @ grad


class SymmetricLGConv(LGConv):
    """Spares torch transposing the graph in each backward pass, most of a step."""

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        return _SymmetricProduct.apply(adj_t, x)


def checkpoints(
    split: Split,
    interval: float,
    channels: int,
    layers: int,
    lr: float,
    decay: float,
    steps_per_epoch: int,
) -> Checkpoints:
    """Every step propagates over the whole graph, so the batches are large."""
    data = split.train.data
    events, adjacency = _events(data), _adjacency(data)
    model = LightGCN(data.num_nodes, channels, layers)
    model.convs = torch.nn.ModuleList([SymmetricLGConv(normalize=False)] * layers)
    optimizer = torch.optim.Adam(model.parameters(), lr)
    version = f'PyG {torch_geometric.__version__}, torch {torch.__version__}'
    seconds, due = 0.0, interval
    for step in count(1):
        start = time.perf_counter()
        size = events.size(1) // steps_per_epoch
        user, item = events[:, torch.randint(events.size(1), (size,))]
        negative = torch.randint(data['user'].num_nodes, data.num_nodes, (size,))
        pairs = torch.stack([user.repeat(2), torch.cat([item, negative])])
        scores = model(adjacency, pairs).chunk(2)
        optimizer.zero_grad()
        # As in its paper, half the squared norm of each triple's rows is penalised.
        rows = torch.cat([user, item, negative])
        model.recommendation_loss(*scores, rows, decay / 2).backward()
        optimizer.step()
        seconds += time.perf_counter() - start
        if seconds >= due:
            due += interval
            progress = {'seconds': seconds, 'epochs': step / steps_per_epoch}
            yield progress | {'version': version}, _vectors(model, split, adjacency)


def _events(data: HeteroData) -> Tensor:
    """The events, with the items numbered after the users."""
    return torch.from_numpy(history(data)) + torch.tensor(
        [[0], [data['user'].num_nodes]]
    )


def _adjacency(data: HeteroData) -> Tensor:
    edges = to_undirected(_events(data))
    edges, weight = gcn_norm(edges, num_nodes=data.num_nodes, add_self_loops=False)
    return to_torch_csr_tensor(edges, weight, data.num_nodes)


@torch.no_grad()
def _vectors(model: LightGCN, split: Split, adjacency: Tensor) -> Vectors:
    """A user hears from all of their own history, and items from the training graph."""
    layers = [model.embedding.weight]
    for conv in model.convs:
        layers.append(conv(layers[-1], adjacency))
    num_users = split.train.data['user'].num_nodes
    items = sum(layers)[num_users:]
    vectors = {'item': torch.arange(len(items)), 'item_vector': items}
    for stage, own in [('val', adjacency), ('test', _adjacency(split.test.data))]:
        query = layers[0] + model.convs[0](sum(layers[:-1]), own)
        vectors[f'{stage}_user'] = torch.arange(num_users)
        vectors[f'{stage}_query'] = query[:num_users]
    return {name: tensor.numpy() for name, tensor in vectors.items()}
