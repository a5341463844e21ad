import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from ..events.schema import ItemPool


def sampled_softmax_loss(positive: Tensor, negatives: Tensor, log_q: Tensor) -> Tensor:
    """The sampled softmax loss with the log-Q correction, averaged over the targets.

    Args:
        positive: `[T]`. The targets' logits.
        negatives: `[T, N]`. The sampled items' logits; `-inf` leaves one out.
        log_q: `[N]`. The log of how often each is expected to be drawn.
    """
    logits = torch.cat([positive.view(-1, 1), negatives - log_q], dim=1)
    return -logits.log_softmax(dim=1)[:, 0].mean()


def bpr_loss(positive: Tensor, negatives: Tensor) -> Tensor:
    """The Bayesian Personalized Ranking (BPR) loss, averaged over all pairs.

    Args:
        positive: `[T]`. The targets' logits.
        negatives: `[T, N]`. The sampled items' logits; `-inf` leaves one out.
    """
    num_pairs = (negatives > -torch.inf).sum().clamp(min=1)
    return softplus(negatives - positive.view(-1, 1)).sum() / num_pairs


def merge_logits(scores: Tensor, row: Tensor, item: Tensor, logit: Tensor) -> Tensor:
    """Gives some items a second entry in the softmax, and adds up their probabilities.

    Args:
        scores: `[T, num_items]` base logits, which are changed in place. An item
            with `-inf` keeps it.
        row: `[M]`. The target of each second entry.
        item: `[M]`. Its item.
        logit: `[M]`. Its logit, or `-inf` for none.
    """
    base = scores[row, item].nan_to_num(neginf=0)
    gain = softplus(logit.to(scores.dtype) - base)
    return scores.index_put_((row, item), gain, accumulate=True)


def merged_softmax_loss(
    own: Tensor, own_second: Tensor, second: Tensor, base: Tensor, negatives: ItemPool
) -> Tensor:
    """`[T]` sampled softmax losses of the scores that `merge_logits` gives.

    Args:
        own: `[T, 1]`. The base logits of the items that were taken.
        own_second: `[T, 1]`. Their second logits, or `-inf`.
        second: `[T, K]`. All second logits.
        base: `[T, N]`. The base logits of the negatives, which are changed in place.
        negatives: Their pool.
    """
    # Unlike `masked_fill`, adding a mask costs the backward pass nothing.
    blocked = negatives.blocked.view(torch.uint8).to(base.dtype)
    rivals = base.sub_(negatives.log_q).add_(blocked, alpha=torch.finfo(base.dtype).min)
    logits = torch.cat([own, second, rivals], dim=1)
    first = torch.zeros(len(own), dtype=torch.long, device=own.device)
    losses = cross_entropy(logits, first, reduction='none')
    return losses - softplus(own_second - own).view(-1)
