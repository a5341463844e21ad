from typing import Any

import numpy as np
import torch

from ...data import Candidates
from ...events.histories import Histories
from ...ops.simd import MAX_WIDTH
from ..network import Network
from .head import Head
from .layers import LANES
from .timeline import Encoder


class DirectNetwork:
    """Views of a network's weights, so that it follows all changes made in place."""

    def __init__(self, network: Network) -> None:
        self._weight = network.table
        self.table = self._weight.numpy(force=True)
        self._address = self.table.ctypes.data
        self._encoder = Encoder(network)
        self._head = None if network.head is None else Head.of(network.head)
        self.gate_weight = None if self._head is None else self._head.gate.weight

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A copy's views would be of no network's weights.

    @staticmethod
    def fits(network: Network) -> bool:
        """Whether the network is one that this computes."""
        settings, table = network.settings, network.table
        return (
            settings.graph == 'timeline'
            and settings.residual
            and not settings.sequels
            and settings.fusion != 'attention'
            and settings.max_items_per_user > 0
            and settings.hidden_channels % LANES == 0
            and max(settings.hidden_channels, settings.head_channels) <= MAX_WIDTH
            and table.is_cpu
            and table.dtype == torch.float32
        )

    @property
    def is_stale(self) -> bool:
        """Whether the weights have moved, as to another device or precision."""
        return self._weight.data_ptr() != self._address

    def queries(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """Each history's query, and that without its last event."""
        return self._encoder(histories)

    def head(
        self, query: np.ndarray, candidates: Candidates
    ) -> tuple[np.ndarray, np.ndarray]:
        """The trends' weights, and the logits of the candidates' own entries."""
        assert self._head is not None
        logit = self._head.candidate_logits(query, self.table, candidates)
        return self._head.gate(query), logit
