"""The evaluation protocol: what a model may read, and what it is ranked against."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import EventStore, Split, Stage, Targets
from ..data.from_graph import store_of
from ..data.split import stream_start
from ..events.eligibility import blocked_items, is_repeat, warn_of_excluded_repeats
from ..events.histories import Histories
from ..events.index import ends_below, expand_ranges
from ..events.targets import check_index, to_numpy
from .baselines import BASELINES, recency
from .metrics import Metrics, slice_targets, summarize, variety
from .pctm import tune_pctm
from .ranking import Ties, answer_ranks, best_items

#: Takes a graph and `T` targets without their items; gives `[T, num_items]` scores.
Score = Callable[[HeteroData, Targets], Tensor]
#: `results[model][slice][metric]`
Results = dict[str, dict[str, Metrics]]
#: A list of items for each target, of any length; -1 is padding.
Negatives = Tensor | np.ndarray | Sequence[Any]
_Rows = TypeVar('_Rows', Tensor, np.ndarray)

MAX_BLOCK_SCORES = 2**22
MAX_BLOCK_TARGETS = 256
#: The list lengths that are reported unless others are asked for.
KS = (5, 10, 20)


class Ranking(NamedTuple):
    """One model's ranks and top-k lists for `T` targets.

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
    exclude_seen: bool | None = None,
    num_negatives: int | None = None,
    negatives: Negatives | None = None,
    ties: Ties = 'pessimistic',
    baselines: bool = True,
    seed: int = 0,
    rankings: dict[str, Ranking] | None = None,
) -> Results:
    """Measures how well a model ranks held-out events, beside counting baselines.

    NaN counts against the model. In a streaming split, a target is not ranked against
    the other items that its user takes at the same time, as in TGB.

    Args:
        score: A function `score(data, targets)` that returns a
            `[len(targets), num_items]` tensor. It gets the stage's graph and a
            block of targets without their items, and must read no event after a
            target's cutoff. Its results are named `'hsal'`; a dict of such
            functions gives them other names.
        split: From `leave_one_out` or `time_split`.
        stage: Whose targets to rank. (default: :obj:`'test'`)
        ks: The list lengths to report. (default: :obj:`(5, 10, 20)`)
        exclude_seen: Whether to leave out the items in a user's history, and with
            them the targets that are repeats. :obj:`None` does so unless `negatives`
            are given. (default: :obj:`None`)
        num_negatives: If given, rank against that many uniformly sampled items, as
            the paper does with 100, in place of the whole catalogue. This gives far
            higher figures, which must be labelled as sampled. (default: :obj:`None`)
        negatives: If given, the items to rank each of the stage's targets against: a
            list for each, of any length, or a matrix in which -1 is padding.
            (default: :obj:`None`)
        ties: `'pessimistic'` ranks a target below all items that tie with it, and
            `'half'` below half of them, as TGB does. (default: :obj:`'pessimistic'`)
        baselines: Whether to add `popularity`, `markov`, `rules`, `pctm` and, for a
            graph with the items' words, `pctm_words`. The last two are tuned on `val`.
            Where repeats count, there is `recency` too. (default: :obj:`True`)
        seed: Seeds the negatives, which are the same for all models.
            (default: :obj:`0`)
        rankings: If given, this dict receives each model's `rank` (`[T]`) and `lists`
            (`[T, max(ks)]`, padded with -1) for the `T` targets that were tested, as
            a paired test needs them. (default: :obj:`None`)

    Returns:
        `results[model][slice][metric]`. The slices are `all`, `continuation`,
        `rare_continuation`, `other`, `new` and, where repeats count, `repeat`.
        The metrics are `count`, `mrr`, `hr@k`, `ndcg@k` and `mrr@k`; `coverage@k`, the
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
    exclude_seen = _excludes_seen(exclude_seen, negatives)
    if exclude_seen:
        warn_of_excluded_repeats(store_of(split.test.data).columns, stacklevel=2)
        held_out = without_repeats(held_out)
    if len(held_out.targets) == 0:
        only_repeats = len(getattr(split, stage).targets) > 0
        raise ValueError(
            f'The split has no {stage} targets'
            + " but repeats, which 'exclude_seen' leaves out" * only_repeats
        )
    options = (max(ks), exclude_seen, num_negatives, seed, negatives, ties)
    models = named_models(score, split, exclude_seen, baselines)
    ranked = {name: rank_and_list(f, held_out, *options) for name, f in models.items()}
    if rankings is not None:
        rankings.update(ranked)
    return tabulate(ranked, held_out, split.train, ks, exclude_seen)


def named_models(
    score: Score | Mapping[str, Score],
    split: Split,
    exclude_seen: bool,
    baselines: bool = True,
) -> dict[str, Score]:
    """The score functions that :func:`evaluate` tests, by name."""
    models = dict(score) if isinstance(score, Mapping) else {'hsal': score}
    if baselines:
        val = without_repeats(split.val) if exclude_seen else split.val
        counting = BASELINES | tune_pctm(val, exclude_seen)
        if not exclude_seen:
            counting['recency'] = recency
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
    exclude_seen: bool | None = None,
    num_negatives: int | None = None,
    seed: int = 0,
    *,
    negatives: Negatives | None = None,
    ties: Ties = 'pessimistic',
) -> Tensor:
    """Each target's rank: 1 is best, and infinity means that it was not eligible.

    Args:
        score: A score function, as for :func:`evaluate`. A score of `-inf` makes an
            item ineligible.
        stage: The graph and the targets, such as `split.test`.
        exclude_seen: Whether the items in a user's history are ineligible.
            :obj:`None` means so unless `negatives` are given. (default: :obj:`None`)
        num_negatives: If given, rank against that many uniformly sampled items in
            place of the whole catalogue. (default: :obj:`None`)
        seed: Seeds the negatives. (default: :obj:`0`)
        negatives: The items to rank each target against, as for :func:`evaluate`.
            (default: :obj:`None`)
        ties: `'pessimistic'` or `'half'`, as for :func:`evaluate`.
            (default: :obj:`'pessimistic'`)
    """
    options = (_excludes_seen(exclude_seen, negatives), num_negatives, seed)
    return rank_and_list(score, stage, 0, *options, negatives, ties).rank


def rank_and_list(
    score: Score,
    stage: Stage,
    k: int,
    exclude_seen: bool = True,
    num_negatives: int | None = None,
    seed: int = 0,
    negatives: Negatives | None = None,
    ties: Ties = 'pessimistic',
) -> Ranking:
    """The targets' ranks and their top `k` lists, from one pass over the scores."""
    if num_negatives is not None and num_negatives < 1:
        raise ValueError(f"'num_negatives' must be positive, got {num_negatives}")
    if ties not in get_args(Ties):
        raise ValueError(f"'ties' must be one of {get_args(Ties)}, got {ties!r}")
    if negatives is not None and num_negatives is not None:
        raise ValueError("Give either 'negatives' or 'num_negatives', not both")
    if negatives is not None and len(negatives) != len(stage.targets):
        raise ValueError(
            f"'negatives' must have a list for each of the {len(stage.targets):,} "
            f'targets, got {len(negatives):,}'
        )
    generator = torch.Generator().manual_seed(seed)
    rank, lists = torch.empty(len(stage.targets)), _empty_lists(stage, k)
    for rows, scores, eligible in _scored_blocks(score, stage, exclude_seen):
        if k:
            lists[rows] = torch.from_numpy(best_items([scores], eligible, k)[0])
        answer = torch.as_tensor(stage.targets.item)[rows].long()
        if stream_start(stage.data) is not None:
            row, item = _taken_at_once(store_of(stage.data), stage.targets[rows])
            eligible[row, item] &= item == answer.numpy()[row]
        if num_negatives is not None:
            eligible = _sample_negatives(eligible, answer, num_negatives, generator)
        elif negatives is not None:
            eligible &= _listed([negatives[k] for k in rows.tolist()], answer, scores)
        ranks = answer_ranks(scores, eligible, answer.numpy(), ties)
        rank[rows] = torch.from_numpy(ranks).to(rank.dtype)
    return Ranking(rank, lists)


def make_lists(score: Score, stage: Stage, k: int, exclude_seen: bool) -> Tensor:
    """The lists of :func:`rank_and_list`, for targets without held-out items."""
    lists = _empty_lists(stage, k)
    for rows, scores, eligible in _scored_blocks(score, stage, exclude_seen):
        lists[rows] = torch.from_numpy(best_items([scores], eligible, k)[0])
    return lists


def without_repeats(stage: Stage) -> Stage:
    """Drops the targets whose items are already in their users' histories."""
    repeat = is_repeat(store_of(stage.data), stage.targets)
    return Stage(stage.data, stage.targets[~repeat]) if repeat.any() else stage


def blocks(rows: _Rows, num_items: int) -> Iterator[_Rows]:
    """Cuts `rows` so that the scores of one block have a bounded size."""
    size = max(1, min(MAX_BLOCK_TARGETS, MAX_BLOCK_SCORES // num_items))
    for start in range(0, len(rows), size):
        yield rows[start : start + size]


@torch.no_grad()
def _scored_blocks(
    score: Score, stage: Stage, exclude_seen: bool
) -> Iterator[tuple[Tensor, np.ndarray, np.ndarray]]:
    """For each block of targets: their rows, scores and eligible items."""
    store = store_of(stage.data)
    for rows in blocks(stage.targets.cutoff.argsort(stable=True), store.num_items):
        targets = replace(stage.targets[rows], item=None)
        scores = torch.as_tensor(score(stage.data, targets)).detach().cpu()
        if scores.shape != (len(rows), store.num_items):
            raise ValueError(
                f'Expected scores of shape {[len(rows), store.num_items]}, got '
                f'{list(scores.shape)}'
            )
        # The kernels take float32 and float64. A cast to float64 keeps the order.
        scores = scores if scores.dtype == torch.float32 else scores.double()
        blocked = blocked_items(Histories.of(store, targets), exclude_seen)
        yield rows, scores.contiguous().numpy(), ~blocked


def _excludes_seen(exclude_seen: bool | None, negatives: Negatives | None) -> bool:
    if exclude_seen and negatives is not None:
        raise ValueError("'negatives' count as given, so leave out 'exclude_seen'")
    return negatives is None if exclude_seen is None else exclude_seen


def _taken_at_once(store: EventStore, targets: Targets) -> tuple[np.ndarray, ...]:
    """Pairs of a streaming target's number and what its user takes at its time."""
    index, past = store.index, Histories.of(store, targets)
    limit = store.limit_at(store.columns['time'][past.limit.clip(max=len(store) - 1)])
    count = ends_below(index.user_ptr, index.row, past.user, limit) - past.end
    item = store.taken[expand_ranges(past.end, count)]
    return np.arange(len(past)).repeat(count)[item >= 0], item[item >= 0]


def _listed(negatives: list[Any], answer: Tensor, scores: np.ndarray) -> np.ndarray:
    """A mask of the shape of `scores`: each row's answer and its negatives."""
    mask = np.zeros(scores.shape, bool)
    mask[np.arange(len(mask)), answer.numpy()] = True
    for row, items in zip(mask, map(torch.as_tensor, negatives)):
        if len(items) > 0:  # An empty list would have floats.
            check_index(items, len(row), "A list of 'negatives'", low=-1)
            row[to_numpy(items[items >= 0])] = True
    return mask


def _empty_lists(stage: Stage, k: int) -> Tensor:
    length = min(k, store_of(stage.data).num_items)
    return torch.empty(len(stage.targets), length, dtype=torch.long)


def _sample_negatives(
    eligible: np.ndarray, answer: Tensor, count: int, generator: torch.Generator
) -> np.ndarray:
    """Narrows each row of `eligible` to its answer and `count` other items."""
    mask = torch.from_numpy(eligible)
    key = torch.rand(mask.shape, generator=generator).masked_fill_(~mask, -1)
    key.scatter_(1, answer[:, None], 2.0)
    drawn = key.topk(min(count + 1, mask.size(1))).indices
    return (torch.zeros_like(mask).scatter_(1, drawn, True) & mask).numpy()
