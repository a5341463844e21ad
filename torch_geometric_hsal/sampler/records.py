"""How the samplers' kernels write down sub-graphs, and how those become one batch.

A kernel grows each sub-graph breadth first from its seeds, against the direction of
the messages, and appends a *record* for each node and edge. `assemble` then sorts the
records by type and hop, so that a layer can drop the far ones by cutting a tail.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._jit import bare_kernel, inner_kernel
from .._threads import run_parts

#: Node and edge types, as numbered by `Schema`.
USER, ITEM = range(2)
INTERACTS, REV_INTERACTS, SEQUEL_OF = range(3)

#: The columns of a node's record. A sampler may add more.
TYPE, HOP, ID, GRAPH = range(4)
NUM_NODE_COLUMNS = 4

#: The columns of an edge's record after `TYPE`, `HOP` (its receiver's) and `ID`.
SRC, DST = 3, 4

#: The entries of `Records.state`.
NUM_NODES, NUM_EDGES, STAMP = range(3)


class Records(NamedTuple):
    """One thread's records, and its `marks`, which say which nodes it has visited.

    Each sub-graph has a higher *stamp* than all earlier marks, so they need no
    clearing. A mark equal to the stamp says that the node belongs to the sub-graph.
    Once the node has a record, its mark is the stamp plus 1 plus the record's index.
    """

    nodes: np.ndarray
    edges: np.ndarray
    marks: np.ndarray
    state: np.ndarray

    @classmethod
    def empty(cls, num_marks: int, num_columns: int, room: int = 4096) -> 'Records':
        return cls(
            np.empty((room, num_columns), np.int32),
            np.empty((room, 5), np.int32),
            np.zeros(num_marks, np.int64),
            np.zeros(3, np.int64),
        )


class Assembled(NamedTuple):
    """The sorted records of each type, transposed and from `ID` on, and their counts.

    The counts are by type and then by hop.
    """

    nodes: list[Tensor]
    edges: list[Tensor]
    num_nodes: list[list[int]]
    num_edges: list[list[int]]


@inner_kernel
def new_stamp(state: np.ndarray, room: int) -> int:
    """Starts a sub-graph: returns a stamp above all marks so far."""
    state[STAMP] += room + 1
    return state[STAMP]


@inner_kernel
def has_room(out: Records, count: int) -> bool:
    """Whether `count` more edges fit, each with a new node."""
    used = max(out.state[NUM_NODES], out.state[NUM_EDGES])
    return used + count <= len(out.nodes)


@inner_kernel
def add_node(
    nodes: np.ndarray, at: int, node_type: int, hop: int, node_id: int, graph: int
) -> None:
    nodes[at, TYPE], nodes[at, HOP] = node_type, hop
    nodes[at, ID], nodes[at, GRAPH] = node_id, graph


@inner_kernel
def add_edge(
    edges: np.ndarray,
    at: int,
    edge_type: int,
    hop: int,
    edge_id: int,
    src: int,
    dst: int,
) -> None:
    edges[at, TYPE], edges[at, HOP], edges[at, ID] = edge_type, hop, edge_id
    edges[at, SRC], edges[at, DST] = src, dst


def assemble(
    grow: Callable[[int, Records], bool], parts: list[Records], num_hops: int
) -> Assembled:
    """Runs `grow(part, records)` in parallel, and joins the parts' records.

    Where it returns false, it is run again with twice the capacity.
    """
    num_nodes = np.zeros((len(parts), 2, num_hops + 1), np.int64)
    num_edges = np.zeros((len(parts), 3, num_hops), np.int64)

    def record(part: int) -> tuple[np.ndarray, np.ndarray]:
        while True:
            out = parts[part]
            out.state[:STAMP] = 0
            if grow(part, out):
                break
            room = 2 * len(out.nodes)
            parts[part] = Records.empty(len(out.marks), out.nodes.shape[1], room)
        nodes = out.nodes[: out.state[NUM_NODES]]
        edges = out.edges[: out.state[NUM_EDGES]]
        _count(nodes, num_nodes[part])
        _count(edges, num_edges[part])
        return nodes, edges

    written = run_parts(record, len(parts))
    node_sizes, edge_sizes = (x.sum(axis=(0, 2)) for x in (num_nodes, num_edges))
    nodes = torch.empty(
        parts[0].nodes.shape[1] - ID, node_sizes.sum(), dtype=torch.long
    )
    edges = torch.empty(3, edge_sizes.sum(), dtype=torch.long)
    node_starts, edge_starts = _starts(num_nodes), _starts(num_edges)
    num_users = int(node_sizes[USER])

    def place(part: int) -> None:
        starts = (node_starts[part], edge_starts[part])
        _place(*written[part], *starts, num_users, nodes.numpy(), edges.numpy())

    run_parts(place, len(parts))
    return Assembled(
        list(nodes.split(node_sizes.tolist(), dim=1)),
        list(edges.split(edge_sizes.tolist(), dim=1)),
        num_nodes.sum(axis=0).tolist(),
        num_edges.sum(axis=0).tolist(),
    )


def _starts(counts: np.ndarray) -> np.ndarray:
    """Where each part's records of a type and hop start, in the order of the batch."""
    ordered = counts.transpose(1, 2, 0)
    starts = ordered.cumsum().reshape(ordered.shape) - ordered
    return starts.transpose(2, 0, 1).copy()


@bare_kernel
def _count(records: np.ndarray, counts: np.ndarray) -> None:
    for at in range(len(records)):
        counts[records[at, TYPE], records[at, HOP]] += 1


@bare_kernel
def _place(
    nodes: np.ndarray,
    edges: np.ndarray,
    next_node: np.ndarray,
    next_edge: np.ndarray,
    num_users: int,
    out_nodes: np.ndarray,
    out_edges: np.ndarray,
) -> None:
    for at in range(len(nodes)):
        node_type, hop = nodes[at, TYPE], nodes[at, HOP]
        place = next_node[node_type, hop]
        next_node[node_type, hop] = place + 1
        for row in range(len(out_nodes)):
            out_nodes[row, place] = nodes[at, ID + row]
        # The record has been copied, and now holds the node's index within its type.
        nodes[at, ID] = place - num_users * (node_type == ITEM)
    for at in range(len(edges)):
        edge_type, hop = edges[at, TYPE], edges[at, HOP]
        place = next_edge[edge_type, hop]
        next_edge[edge_type, hop] = place + 1
        out_edges[0, place] = edges[at, ID]
        out_edges[1, place] = nodes[edges[at, SRC], ID]
        out_edges[2, place] = nodes[edges[at, DST], ID]
