"""The checks that the layers share: of their inputs, and of how they are being run."""

from collections.abc import Collection
from typing import NoReturn

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj, EdgeType, NodeType, SparseTensor
from torch_geometric.utils import is_sparse, to_edge_index

from .._compat import has_propagate_hooks
from ..events.schema import Schema
from ..ops.fallback import needs_plain_path


def wants_fusing(conv: MessagePassing) -> bool:
    """Whether a kernel may replace `propagate`: no hook or explainer needs messages."""
    watched = conv.explain or has_propagate_hooks(conv)
    return conv.fused and not watched and not needs_plain_path()


def refuse_scripting(module: Module) -> NoReturn:
    """Serves as `__prepare_scriptable__`, which `torch.jit.script` calls first."""
    raise NotImplementedError(
        f'{type(module).__name__} does not support TorchScript. Use '
        f'torch.export.export to save it for use elsewhere, or torch.compile for speed.'
    )


def check_edge_type(edge_type: EdgeType) -> Schema:
    """Returns the type names that follow from the events' edge type."""
    names = tuple(edge_type) if isinstance(edge_type, tuple | list) else ()
    if [type(name) for name in names] != [str] * 3 or names[0] == names[2]:
        raise ValueError(
            f"'edge_type' must name the users, the events and the items, such as "
            f"('user', 'rates', 'movie'), got {edge_type!r}"
        )
    return Schema(names)


def check_node_types(
    name: str, given: Collection[NodeType], expected: tuple[NodeType, NodeType]
) -> None:
    """Raises `ValueError` unless the users' and the items' types are given."""
    if any(node_type not in given for node_type in expected):
        raise ValueError(
            f'{name!r} must have the node types {list(expected)}, got {list(given)}. '
            f"For other names, set 'edge_type'."
        )


def check_pair(x: Tensor | tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """Returns the features of the senders and of the receivers."""
    x_src, x_dst = (x, x) if isinstance(x, Tensor) else x
    if x_src is None or x_dst is None:
        raise ValueError('Both the senders and the receivers need features')
    return x_src, x_dst


def check_edge_attr(edge_attr: Tensor | None, edge_dim: int, num_edges: int) -> Tensor:
    """Returns `[E, edge_dim]` features, also for a vector. -1 fits any width."""
    if edge_attr is None:
        raise ValueError("A layer with 'edge_dim' needs 'edge_attr' for all its edges")
    attr = edge_attr.unsqueeze(1) if edge_attr.dim() == 1 else edge_attr
    if attr.shape[:-1] != (num_edges,) or (edge_dim > 0 and edge_dim != attr.size(1)):
        raise ValueError(
            f"'edge_attr' must have the shape [{num_edges}, {edge_dim}], a row of "
            f"'edge_dim' features for each edge, got {list(edge_attr.shape)}"
        )
    return attr


def check_edges(edges: Adj, edge_ordinal: Tensor, size: tuple[int, int]) -> Tensor:
    """Returns plain 64-bit indices, if there is one ordinal for each edge.

    `size` has the numbers of senders and receivers.
    """
    if edge_ordinal is None:
        raise ValueError(
            "A relation has no 'edge_ordinal'. Under to_hetero each needs one: set "
            'data[edge_type].ordinal, to zeros if its edges have no order. Or use '
            'HeteroConv, with another layer for that relation.'
        )
    if is_sparse(edges):
        return _from_matrix(edges, edge_ordinal, size)
    edge_index = edges.as_tensor() if isinstance(edges, EdgeIndex) else edges
    is_integer = not edge_index.is_floating_point() and edge_index.dtype != torch.bool
    if not is_integer or edge_index.shape[:-1] != (2,):
        raise ValueError("'edge_index' must hold integers in the shape [2, num_edges]")
    if edge_ordinal.shape != edge_index.shape[1:]:
        raise ValueError(
            f"'edge_ordinal' must have the shape [{edge_index.size(1)}], one for each "
            f'edge, got {list(edge_ordinal.shape)}'
        )
    # With 32-bit indices, torch's `scatter_add` has wrong gradients on the CPU.
    return edge_index.long()


def _from_matrix(adj_t: Adj, edge_ordinal: Tensor, size: tuple[int, int]) -> Tensor:
    shape = [adj_t.size(0), adj_t.size(1)]
    if shape != [size[1], size[0]]:
        raise ValueError(
            f'A sparse matrix must have a row for each receiver and a column for each '
            f'sender, which is {[size[1], size[0]]}, got {shape}'
        )
    if not isinstance(adj_t, SparseTensor):
        adj_t = adj_t.clone()  # PyG marks the matrix as coalesced, even if it is not.
    index, value = to_edge_index(adj_t)
    if edge_ordinal.shape != (index.size(1),):
        raise ValueError(
            f"The matrix has {index.size(1)} entries, but 'edge_ordinal' has the shape "
            f"{list(edge_ordinal.shape)}. torch's sparse layouts and `coalesce` merge "
            f"repeated events: pass 'edge_index', or a torch_sparse.SparseTensor."
        )
    if _is_reordered(value, edge_ordinal):
        raise ValueError(
            "The matrix holds the ordinals in another order than 'edge_ordinal'. "
            'Pass its values, which have moved with the edges.'
        )
    return index.flip(0)


def _is_reordered(one: Tensor, other: Tensor) -> bool:
    if one.shape != other.shape or one.dtype != other.dtype or one.equal(other):
        return False
    return one.sort().values.equal(other.sort().values)
