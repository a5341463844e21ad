import torch
from torch import Tensor
from torch.nn.functional import softplus


def sampled_softmax_loss(positive: Tensor, negatives: Tensor, log_q: Tensor) -> Tensor:
    """Estimates the cross-entropy over all items from a sample of them.

    Args:
        positive: `[T]`. The targets' logits.
        negatives: `[T, N]`. The sampled items' logits; `-inf` leaves one out.
        log_q: `[N]`. The log of how often each is expected to be drawn.
    """
    logits = torch.cat([positive.view(-1, 1), negatives - log_q], dim=1)
    return -logits.log_softmax(dim=1)[:, 0].mean()


def bpr_loss(positive: Tensor, negatives: Tensor) -> Tensor:
    """Bayesian personalised ranking, averaged over all pairs.

    Args:
        positive: `[T]`. The targets' logits.
        negatives: `[T, N]`. The sampled items' logits; `-inf` leaves one out.
    """
    num_pairs = (negatives > -torch.inf).sum().clamp(min=1)
    return softplus(negatives - positive.view(-1, 1)).sum() / num_pairs
