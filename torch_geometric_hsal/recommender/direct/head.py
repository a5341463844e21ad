"""The part of :class:`ContinuationHead` that does not read all items."""

from typing import NamedTuple

import numpy as np

from ..._jit import bare_kernel
from ...events.schema import WARM, Candidates
from ...nn import ContinuationHead
from ...ops.simd import Matrix, dot, load, where_positive, width_tag, zero_row
from .layers import Linear


class Head(NamedTuple):
    gate: Linear
    lin_query: Linear
    lin_features: Linear
    lin_out: Linear
    alpha: np.ndarray

    @classmethod
    def of(cls, head: ContinuationHead) -> 'Head':
        lins = (head.gate, head.lin_query, head.lin_features, head.lin_out)
        return cls._make([*map(Linear.of, lins), head.alpha.numpy(force=True)])

    def candidate_logits(
        self, query: np.ndarray, table: np.ndarray, candidates: Candidates
    ) -> np.ndarray:
        """`[T, K]` logits of the candidates' own entries; `-inf` for padding."""
        item, bias = candidates.item.numpy(), self.lin_query(query)
        by_feature = self.lin_features.weight.T.copy()
        wide, hidden = width_tag(query.shape[1]), width_tag(bias.shape[1])
        out = np.empty(item.shape, np.float32)
        _logits(
            *(item, candidates.features.numpy(), (query, wide), (table, wide)),
            *((bias, hidden), (by_feature, hidden), (self.lin_out.weight, hidden)),
            *(float(self.alpha), self.lin_out.bias.item(), out),
        )
        return out


@bare_kernel
def _logits(
    item: np.ndarray,
    features: np.ndarray,
    query: Matrix,
    table: Matrix,
    bias: Matrix,
    by_feature: Matrix,
    out_weight: Matrix,
    alpha: float,
    out_bias: float,
    out: np.ndarray,
) -> None:
    size, count, num_features = features.shape
    for t in range(size):
        for k in range(count):
            if item[t, k] < 0:
                out[t, k] = -np.inf
                continue
            match = dot(load(query, t), load(table, item[t, k]))
            match *= np.float32(features[t, k, WARM] > 0)
            hidden = load(bias, t) + match * load(by_feature, num_features)
            values, other = features[t, k], zero_row(bias)
            for f in range(1, num_features, 2):  # Two sums do not wait for each other.
                hidden += values[np.uint64(f - 1)] * load(by_feature, f - 1)
                other += values[np.uint64(f)] * load(by_feature, f)
            if num_features % 2:
                other += values[-1] * load(by_feature, num_features - 1)
            hidden += other
            own = dot(where_positive(hidden, hidden), load(out_weight, 0))
            out[t, k] = alpha * match + own + out_bias
