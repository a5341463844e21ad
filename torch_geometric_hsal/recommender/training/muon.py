"""Muon (Jordan and others, 2024), which moves a matrix equally far in all directions.

A layer's gradient lies mostly in a few directions, so under Adam the rest learn slowly.
torch has Muon only from 2.9, and computes it in bfloat16, which most CPUs lack.
"""

from typing import Any

import torch
from torch import Tensor

from ..._jit import count_parts, run_parts

MOMENTUM = 0.95
#: A step's root mean square, as a share of the learning rate. Adam's is about the same.
STEP_SIZE = 0.3
#: An odd polynomial that pushes singular values towards 1, and how often it is used.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 4


def orthogonalize(matrix: Tensor) -> Tensor:
    """The matrix with all but its least singular values near 1, by Newton-Schulz."""
    if matrix.size(0) > matrix.size(1):
        return orthogonalize(matrix.t()).t()
    (a, b, c), x = _POLYNOMIAL, matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = x @ x.t()
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


@torch.no_grad()
def muon(
    weights: list[Tensor],
    grads: list[Tensor],
    momenta: list[Tensor],
    group: dict[str, Any],
) -> None:
    """Takes one step, with Nesterov's momentum and the `group`'s rate and decay."""
    ahead = [g.lerp(m.lerp_(g, 1 - MOMENTUM), MOMENTUM) for g, m in zip(grads, momenta)]
    parts = count_parts(len(ahead), grain=1) if ahead[0].is_cpu else 1
    steps = run_parts(lambda k: [*map(orthogonalize, ahead[k::parts])], parts)
    for k, weight in enumerate(weights):
        size = STEP_SIZE * max(weight.shape) ** 0.5
        weight.mul_(1 - group['lr'] * group['weight_decay'])
        weight.sub_(steps[k % parts][k // parts], alpha=group['lr'] * size)
