from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from .._jit import bare_kernel
from ..data import EventStore, Split, Stage, Targets
from ..data.from_graph import store_of
from ..events.eligibility import blocked_items, is_repeat, warn_of_excluded_repeats
from ..events.histories import Histories
from .baselines import BASELINES
from .metrics import Metrics, summarize
from .pctm import tune_pctm
from .ranking import best_items, variety
from .slices import slice_targets

#: Takes a graph and `T` targets without their items; gives `[T, num_items]` scores.
Score = Callable[[HeteroData, Targets], Tensor]
#: `results[model][slice][metric]`
Results = dict[str, dict[str, Metrics]]
_Rows = TypeVar('_Rows', Tensor, np.ndarray)

MAX_BLOCK_SCORES = 2**22
MAX_BLOCK_TARGETS = 256
#: The list lengths that are reported unless others are asked for.
KS = (5, 10, 20)


class Ranking(NamedTuple):
    """One model's answers to `T` targets.

    Attributes:
        rank: `[T]`. As from :func:`rank_targets`.
        lists: `[T, K]`. The best items of the whole catalogue; -1 is padding.
    """

    rank: Tensor
    lists: Tensor


def evaluate(
    score: Score | Mapping[str, Score],
    split: Split,
    *,
    stage: Literal['val', 'test'] = 'test',
    ks: Sequence[int] = KS,
    exclude_seen: bool = True,
    num_negatives: int | None = None,
    baselines: bool = True,
    seed: int = 0,
) -> Results:
    """Measures how well a model ranks held-out events, beside baselines that count.

    A tied score counts against the model, and so does one that is no number.

    Args:
        score: A function `score(data, targets)` that returns a
            `[len(targets), num_items]` tensor. It gets the stage's graph and a
            block of targets without their items, and must read no event after a
            target's cutoff. Its results are named `'hsal'`; a dict of such
            functions gives them other names.
        split: From `leave_one_out` or `time_split`.
        stage: Whose targets to rank.
        ks: The list lengths to report.
        exclude_seen: Whether to leave out the items that a user has taken, and
            with them the targets that are repeats.
        num_negatives: If given, rank against that many items drawn uniformly,
            as the paper does with 100, in place of the whole catalogue. This
            gives far higher figures, which must be labelled as sampled.
        baselines: Whether to add `popularity`, `markov`, `rules`, `pctm` and, for a
            graph with the items' words, `pctm_words`. The last two are tuned on `val`.
        seed: Draws the negatives, which are the same for all models.

    Returns:
        `results[model][slice][metric]`. The slices are `all`, `continuation`,
        `rare_continuation`, `other`, `new` and, where repeats count, `repeat`.
        The metrics are `count`, `hr@k`, `ndcg@k` and `mrr@k`; `coverage@k`, the
        share of the catalogue that is in any of the slice's lists; and
        `commonest@k`, the share of those lists that hold the item listed most often.

    Example:
        >>> from torch_geometric_hsal import build_graph, leave_one_out
        >>> data, _ = build_graph({'user': [0] * 4, 'item': [0, 1, 2, 3]})
        >>> def newest(data, targets):
        ...     return torch.arange(4.0).repeat(len(targets), 1)
        >>> evaluate(newest, leave_one_out(data))['hsal']['all']['hr@5']
        1.0
    """
    if stage not in ('val', 'test'):
        raise ValueError(f"'stage' must be 'val' or 'test', got {stage!r}")
    if min(ks, default=0) < 1:
        raise ValueError(f"'ks' must hold positive list lengths, got {ks}")
    held_out: Stage = getattr(split, stage)
    if exclude_seen:
        warn_of_excluded_repeats(store_of(split.test.data).columns, stacklevel=2)
        held_out = without_repeats(held_out)
    if len(held_out.targets) == 0:
        only_repeats = len(getattr(split, stage).targets) > 0
        raise ValueError(
            f'The split has no {stage} targets'
            + " but repeats, which 'exclude_seen' leaves out" * only_repeats
        )
    rankings = {
        name: rank_and_list(model, held_out, max(ks), exclude_seen, num_negatives, seed)
        for name, model in named_models(score, split, exclude_seen, baselines).items()
    }
    return tabulate(rankings, held_out, split.train, ks, exclude_seen)


def named_models(
    score: Score | Mapping[str, Score],
    split: Split,
    exclude_seen: bool,
    baselines: bool = True,
) -> dict[str, Score]:
    models = dict(score) if isinstance(score, Mapping) else {'hsal': score}
    if baselines:
        val = without_repeats(split.val) if exclude_seen else split.val
        counting = BASELINES | tune_pctm(val, exclude_seen)
        models |= {name: f for name, f in counting.items() if name not in models}
    return models


def tabulate(
    rankings: Mapping[str, Ranking | Tensor],
    held_out: Stage,
    train: Stage,
    ks: Sequence[int],
    exclude_seen: bool,
) -> Results:
    """The metrics of each model, slice by slice. Bare ranks give only the accuracy."""
    slices, num_items = slice_targets(held_out, train), store_of(train.data).num_items
    if exclude_seen:
        del slices['repeat']

    def measure(ranking: Ranking | Tensor, mask: Tensor) -> Metrics:
        if isinstance(ranking, Tensor):
            return summarize(ranking[mask], ks)
        metrics = summarize(ranking.rank[mask], ks)
        for k in ks:
            metrics |= variety(ranking.lists[mask], k, num_items)
        return metrics

    return {
        name: {key: measure(ranking, mask) for key, mask in slices.items()}
        for name, ranking in rankings.items()
    }


def rank_targets(
    score: Score,
    stage: Stage,
    exclude_seen: bool = True,
    num_negatives: int | None = None,
    seed: int = 0,
) -> Tensor:
    """Each target's rank: 1 is best, and infinity means it was not offered.

    The arguments are those of `evaluate`. A score of `-inf` withholds an item.
    """
    return rank_and_list(score, stage, 0, exclude_seen, num_negatives, seed).rank


def rank_and_list(
    score: Score,
    stage: Stage,
    k: int,
    exclude_seen: bool = True,
    num_negatives: int | None = None,
    seed: int = 0,
) -> Ranking:
    """The targets' ranks and their top `k` lists, from one pass over the scores."""
    if num_negatives is not None and num_negatives < 1:
        raise ValueError(f"'num_negatives' must be positive, got {num_negatives}")
    generator = torch.Generator().manual_seed(seed)
    rank, lists = torch.empty(len(stage.targets)), _empty_lists(stage, k)
    for rows, scores, rival in _scored_blocks(score, stage, exclude_seen):
        if k:
            lists[rows] = torch.from_numpy(best_items([scores], rival, k)[0])
        answer = torch.as_tensor(stage.targets[rows].item).long().numpy()
        at = (np.arange(len(rows)), answer)
        own = scores[at]
        is_offered, rival[at] = rival[at] & (own > -np.inf), False
        if num_negatives is not None:
            rival = _draw(torch.from_numpy(rival), num_negatives, generator).numpy()
        beaten_by = np.empty(len(rows), np.int64)
        _count_rivals(scores, rival, own, beaten_by)
        place = np.where(is_offered, beaten_by + 1, np.inf)
        rank[rows] = torch.from_numpy(place).to(rank.dtype)
    return Ranking(rank, lists)


def make_lists(score: Score, stage: Stage, k: int, exclude_seen: bool) -> Tensor:
    """The lists of :func:`rank_and_list`, for targets that need no answers."""
    lists = _empty_lists(stage, k)
    for rows, scores, eligible in _scored_blocks(score, stage, exclude_seen):
        lists[rows] = torch.from_numpy(best_items([scores], eligible, k)[0])
    return lists


def without_repeats(stage: Stage) -> Stage:
    """Drops the targets whose users had taken their items before."""
    repeat = is_repeat(store_of(stage.data), stage.targets)
    return Stage(stage.data, stage.targets[~repeat]) if repeat.any() else stage


def eligible_items(store: EventStore, targets: Targets, exclude_seen: bool) -> Tensor:
    """A `[T, num_items]` mask of the items that are released and, if asked, unseen."""
    return torch.from_numpy(~blocked_items(Histories.of(store, targets), exclude_seen))


def blocks(rows: _Rows, num_items: int) -> Iterator[_Rows]:
    """Cuts `rows` so that the scores of one block have a bounded size."""
    size = max(1, min(MAX_BLOCK_TARGETS, MAX_BLOCK_SCORES // num_items))
    for start in range(0, len(rows), size):
        yield rows[start : start + size]


@torch.no_grad()
def _scored_blocks(
    score: Score, stage: Stage, exclude_seen: bool
) -> Iterator[tuple[Tensor, np.ndarray, np.ndarray]]:
    """For each block of targets: their rows, their scores and what is eligible."""
    store = store_of(stage.data)
    for rows in blocks(stage.targets.cutoff.argsort(stable=True), store.num_items):
        targets = replace(stage.targets[rows], item=None)
        scores = torch.as_tensor(score(stage.data, targets)).detach().cpu()
        if scores.shape != (len(rows), store.num_items):
            raise ValueError(
                f'Expected scores of shape {[len(rows), store.num_items]}, got '
                f'{list(scores.shape)}'
            )
        # Whole numbers and other precisions keep their order as doubles.
        scores = scores if scores.dtype == torch.float32 else scores.double()
        eligible = eligible_items(store, targets, exclude_seen)
        yield rows, scores.contiguous().numpy(), eligible.numpy()


@bare_kernel
def _count_rivals(
    scores: np.ndarray, is_rival: np.ndarray, own: np.ndarray, count: np.ndarray
) -> None:
    """How many rivals in each row do not score below `own`."""
    for t in range(len(scores)):
        score, counts, bar, total = scores[t], is_rival[t], own[t], np.int32(0)
        for k in range(len(score)):
            total = np.int32(total + (counts[k] & (not score[k] < bar)))
        count[t] = total


def _empty_lists(stage: Stage, k: int) -> Tensor:
    length = min(k, store_of(stage.data).num_items)
    return torch.empty(len(stage.targets), length, dtype=torch.long)


def _draw(mask: Tensor, count: int, generator: torch.Generator) -> Tensor:
    lots = torch.rand(mask.shape, generator=generator).masked_fill_(~mask, -1)
    drawn = lots.topk(min(count, mask.size(1))).indices
    return torch.zeros_like(mask).scatter_(1, drawn, True) & mask
