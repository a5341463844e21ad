"""A timeline's query after a history's last event, without building the timeline.

A user node hears from its latest item nodes, and an item node from its one user node.
So each layer needs a history's last few nodes and no edges.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from torch_geometric.typing import EdgeType

from ..._jit import bare_kernel
from ...events.histories import Histories
from ...events.schema import NUM_GAPS
from ...ops.logarithm import log2_wait
from ...ops.simd import Matrix, dot, load, store, width_tag, zero_row
from ..event_features import count_event_features, event_features
from ..network import IDLE_SCALE, Network
from .layers import LayerNorm, Linear, times_transposed


class _Nodes(NamedTuple):
    """Nodes by how many events ago they are, so that the latest few are a prefix.

    Each history ends with a node for the time before it, which has no event.

    Attributes:
        ptr: Those of `ago` events ago are `ptr[ago]` to `ptr[ago + 1] - 1`, longest
            history first.
        length: The histories' numbers of events, in that order.
        item: Each node's item, or -1. The next two are its gap and its event's row.
        idle: `[2, T]`. The `idle_times` now, and without the last event.
    """

    ptr: np.ndarray
    length: np.ndarray
    item: np.ndarray
    gap: np.ndarray
    row: np.ndarray
    idle: np.ndarray


class _Side(NamedTuple):
    """A layer's parameters for one node type, and for the edges that lead to it."""

    norm: LayerNorm
    lin: np.ndarray
    lin_edge: np.ndarray | None
    rank_key: np.ndarray
    rank_value: np.ndarray
    hidden: Linear
    out: Linear

    @classmethod
    def of(cls, conv: Any, relation: EdgeType) -> '_Side':
        receiver, attention = relation[2], conv.convs[relation]
        hidden, _, out = conv.updates[receiver]
        return cls(
            LayerNorm.of(conv.norms[receiver]),
            _weight(conv.lins[receiver]),
            _weight(attention.lin_edge) if attention.edge_dim else None,
            attention.rank_key.numpy(force=True),
            attention.rank_value.numpy(force=True),
            Linear.of(hidden),
            Linear.of(out),
        )

    def received(self, z: np.ndarray, features: np.ndarray | None) -> np.ndarray:
        """The senders' `z`, as it arrives along their events' edges."""
        if self.lin_edge is not None and features is not None:
            z = z + times_transposed(features[: len(z)], self.lin_edge)
        return z

    def updated(
        self, x: np.ndarray, message: np.ndarray, own: np.ndarray
    ) -> np.ndarray:
        hidden = self.hidden(np.concatenate([message, own[: len(message)]], axis=1))
        out = self.out(np.maximum(hidden, 0, out=hidden))
        out += x[: len(message)]
        return out


class Encoder:
    """:meth:`Network.query`, for residual layers without sequels."""

    def __init__(self, network: Network) -> None:
        encoder, schema = network.encoder, network.encoder.schema
        self._settings, self._table = network.settings, _weight(encoder.item_embedding)
        self._gaps, self._idle = (
            None if x is None else _weight(x)
            for x in (encoder.gap_embedding, network.idle_embedding)
        )
        self._readout = LayerNorm.of(encoder.readout)
        convs: Any = encoder.convs
        self._layers = [
            (
                _Side.of(conv, schema.rev_interacts),
                _Side.of(conv, schema.interacts),
                Linear.of(conv.fusion.lin),
            )
            for conv in convs
        ]
        # How many of the latest user and item nodes go into each layer, and come out.
        self._cap, self._depths = self._settings.max_items_per_user, [(2, 0)]
        for _ in convs:
            users, items = self._depths[0]
            self._depths.insert(
                0, (max(users, items), max(items, users + self._cap - 1))
            )

    def __call__(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Each history's query, and that without its last event."""
        order = (histories.start - histories.end).argsort()
        nodes, features = self._nodes(histories, order), None
        ptr = nodes.ptr.tolist()
        sizes = [[ptr[min(x, len(ptr) - 1)] for x in depth] for depth in self._depths]
        if count_event_features(self._settings):
            features = event_features(histories.segment, nodes.row, self._settings)

        x_item = self._embed(nodes)
        x_user = x_item[: sizes[0][0]]
        for (user, item, fusion), (num_users, num_items) in zip(
            self._layers, sizes[1:]
        ):
            own_user, own_item = user.norm(x_user), item.norm(x_item)
            z_user = times_transposed(own_user, user.lin)
            z_item = user.received(times_transposed(own_item, item.lin), features)
            message = _attention(z_item, z_user[:num_users], user, nodes)
            x_user = user.updated(x_user, message, own_user)
            if num_items:  # Attention over a single edge gives it the weight one.
                z_user = item.received(z_user[:num_items], features)
                message = np.concatenate([z_user + item.rank_value[0], z_user], axis=1)
                x_item = item.updated(x_item, fusion(message), own_item)

        place = order.argsort()  # An empty history has no node before its first.
        node = np.array([place, place + len(place) * (histories.end > histories.start)])
        query = self._readout(x_user)[node]
        if self._idle is not None:
            query += IDLE_SCALE * self._idle[nodes.idle[:, place]]
        return query[0], query[1]

    def _nodes(self, histories: Histories, order: np.ndarray) -> _Nodes:
        segment, end = histories.segment, histories.end[order]
        length = end - histories.start[order]
        count = np.minimum(length + 1, self._depths[0][1]).tolist()
        ptr = np.empty(max(count, default=0) + 1, np.int64)
        item, gap, row = np.empty((3, sum(count)), np.int64)
        nodes = _Nodes(ptr, length, item, gap, row, np.zeros((2, len(end)), np.int64))
        events = (segment.index.item, segment.index.row, segment.columns['time'])
        _find_nodes(*events, end, histories.time[order], *nodes)
        if not segment.has_real_times:
            nodes.idle[:] = 0
            gap *= not self._settings.gap_dropout
        return nodes

    def _embed(self, nodes: _Nodes) -> np.ndarray:
        x = self._table[nodes.item]
        x[nodes.item < 0] = 0
        if self._gaps is not None:
            x += self._gaps[nodes.gap]
        x *= math.sqrt(x.shape[1])
        return x


def _weight(module: Any) -> np.ndarray:
    return module.weight.numpy(force=True)


def _attention(
    z_item: np.ndarray, z_user: np.ndarray, side: _Side, nodes: _Nodes
) -> np.ndarray:
    """What :class:`RecencyAttentionConv` gives the first user nodes."""
    size, width = z_user.shape
    out, tag = np.empty((size, 2 * width), np.float32), width_tag(width)
    _attend(
        *((z_item, tag), (z_user, tag), (side.rank_key, tag), (side.rank_value, tag)),
        *(nodes.ptr, nodes.length, np.empty((2, len(side.rank_key)), np.float32)),
        (out, tag),
    )
    return out


@bare_kernel
def _find_nodes(
    slot_item: np.ndarray,
    slot_row: np.ndarray,
    time: np.ndarray,
    end: np.ndarray,
    now: np.ndarray,
    ptr: np.ndarray,
    length: np.ndarray,
    item: np.ndarray,
    gap: np.ndarray,
    row: np.ndarray,
    idle: np.ndarray,
) -> None:
    """Fills in the fields of `_Nodes`."""
    ptr[0] = node = 0
    for ago in range(len(ptr) - 1):
        for t in range(len(length)):
            if length[t] < ago:
                break
            slot = end[t] - 1 - ago
            item[node], gap[node], row[node] = -1, 0, -1
            if ago < length[t]:
                item[node], row[node] = slot_item[slot], slot_row[slot]
            if ago < min(length[t], 2):
                waited = log2_wait(time[row[node]], now[t])
                idle[ago, t] = min(waited, NUM_GAPS - 1)
            if ago + 1 < length[t]:
                waited = log2_wait(time[slot_row[slot - 1]], time[row[node]])
                gap[node] = 1 + int(waited) if waited < NUM_GAPS - 2 else NUM_GAPS - 1
            node += 1
        ptr[ago + 1] = node


@bare_kernel
def _attend(
    z_item: Matrix,
    z_user: Matrix,
    rank_key: Matrix,
    rank_value: Matrix,
    ptr: np.ndarray,
    length: np.ndarray,
    logit: np.ndarray,
    out: Matrix,
) -> None:
    """Rows `2 * node` and `2 * node + 1` of `out` get its long and its short term."""
    scale = np.float32(1 / math.sqrt(z_user[0].shape[1]))
    for t in range(len(length)):
        for ago in range(min(length[t] + 1, len(ptr) - 1)):
            node = ptr[ago] + t
            if node >= len(z_user[0]):
                break
            count = min(length[t] - ago, logit.shape[1])
            query, latest = scale * load(z_user, node), scale * load(z_item, node)
            top_long = top_short = np.float32(-np.inf)
            for rank in range(count):
                z = load(z_item, ptr[ago + rank] + t)
                logit[0, rank] = dot(query, z + load(rank_key, rank))
                logit[1, rank] = dot(latest, z)
                top_long = max(top_long, logit[0, rank])
                top_short = max(top_short, logit[1, rank])
            sum_long = sum_short = np.float32(1e-16)
            for rank in range(count):
                logit[0, rank] = math.exp(logit[0, rank] - top_long)
                logit[1, rank] = math.exp(logit[1, rank] - top_short)
                sum_long += logit[0, rank]
                sum_short += logit[1, rank]
            long = short = zero_row(z_user)
            for rank in range(count):
                z = load(z_item, ptr[ago + rank] + t)
                long += logit[0, rank] * (z + load(rank_value, rank))
                short += logit[1, rank] * z
            store(out, 2 * node, np.float32(1) / sum_long * long)
            store(out, 2 * node + 1, np.float32(1) / sum_short * short)
