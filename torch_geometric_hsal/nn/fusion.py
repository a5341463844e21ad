from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import Linear, Module

FusionMode = Literal['sum', 'mean', 'concat', 'attention']


class Fusion(Module):
    """Joins an item's long-term, short-term and sequel terms into one vector."""

    def __init__(self, channels: int, mode: FusionMode, sequels: bool) -> None:
        super().__init__()
        if mode not in get_args(FusionMode):
            raise ValueError(
                f"'fusion' must be one of {get_args(FusionMode)}, got {mode!r}"
            )
        self.mode = mode
        self.num_terms = 3 if sequels and mode in ('concat', 'attention') else 2
        width = self.num_terms if mode == 'attention' else channels
        self.lin = Linear(self.num_terms * channels, width)

    def forward(self, long_short: Tensor, sequel: Tensor | None) -> Tensor:
        if self.mode in ('sum', 'mean'):
            out = self.lin(long_short)
            if sequel is None:
                return out
            return out + sequel if self.mode == 'sum' else (out + sequel) / 2
        terms = long_short if sequel is None else torch.cat([long_short, sequel], dim=1)
        if self.mode == 'concat':
            return self.lin(terms)
        weight = self.lin(terms).softmax(dim=1).unsqueeze(2)
        return (weight * terms.unflatten(1, (self.num_terms, -1))).sum(dim=1)
