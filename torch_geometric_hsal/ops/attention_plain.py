"""`recency_attention` in plain torch, in the steps that message passing takes.

It defines the operator. `z_j` is `[E, d]`: what each edge sends. The attention weights
are `[E, 2 * heads]`: each head's long-term weight, and then each head's short-term one.
"""

import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax


def latest_first(dst: Tensor, edge_ordinal: Tensor) -> Tensor:
    """The order that sorts edges by receiver, then latest first."""
    order = edge_ordinal.argsort(descending=True, stable=True)
    return order[dst[order].argsort(stable=True)]


def weigh_edges(
    z_j: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    dst: Tensor,
    edge_ordinal: Tensor,
    heads: int,
) -> tuple[Tensor, Tensor]:
    """Each edge's recency rank, capped at the last row of the tables, and weights."""
    order, num_dst = latest_first(dst, edge_ordinal), z_dst.size(0)
    degree = scatter(torch.ones_like(dst), dst, dim_size=num_dst)
    first = (degree.cumsum(0) - degree)[dst]
    rank = (order.argsort() - first).clamp(max=rank_key.size(0) - 1)

    key = z_j + rank_key.index_select(0, rank)
    long = _by_head(z_dst.index_select(0, dst) * key, heads).sum(dim=2)
    short = _by_head(z_j.index_select(0, order[first]) * z_j, heads).sum(dim=2)
    logits = torch.cat([long, short], dim=1) / (z_j.size(1) // heads) ** 0.5
    # Given row pointers, this would call pyg-lib, which fails on float64.
    return rank, softmax(logits, dst, num_nodes=num_dst)


def make_messages(
    z_j: Tensor, rank_value: Tensor, rank: Tensor, alpha: Tensor, heads: int
) -> Tensor:
    """`[E, 2d]`: each edge's weighted long-term and short-term message."""
    value = z_j + rank_value.index_select(0, rank)
    long = alpha[:, :heads, None] * _by_head(value, heads)
    short = alpha[:, heads:, None] * _by_head(z_j, heads)
    return torch.cat([long, short], dim=1).flatten(1)


def attend(
    z_src: Tensor,
    z_dst: Tensor,
    rank_key: Tensor,
    rank_value: Tensor,
    edge_index: Tensor,
    edge_ordinal: Tensor,
    keep: Tensor | None,
    edge_attr: Tensor | None,
    attr_weight: Tensor | None,
    heads: int,
) -> Tensor:
    """All the steps, with the arguments of `recency_attention`."""
    src, dst = edge_index[0], edge_index[1]
    z_j = z_src.index_select(0, src)
    if edge_attr is not None and attr_weight is not None:
        z_j = z_j + edge_attr @ attr_weight
    rank, alpha = weigh_edges(z_j, z_dst, rank_key, dst, edge_ordinal, heads)
    if keep is not None and keep.size(0) > 0:
        alpha = alpha * keep[latest_first(dst, edge_ordinal).argsort()]
    messages = make_messages(z_j, rank_value, rank, alpha, heads)
    return scatter(messages, dst, dim_size=z_dst.size(0))


def _by_head(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(1, (heads, x.size(1) // heads))
