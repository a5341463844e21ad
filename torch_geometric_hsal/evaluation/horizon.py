"""Tests top-k lists against all that their users took in the days after a split."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import EventStore, Split, Stage, Targets
from ..data.from_graph import store_of
from ..data.split import horizon_targets, stream_start
from ..events.tables import to_seconds
from .baselines import BASELINE_NAMES
from .comparison import CURRENT, Rival, list_length
from .intervals import HitRates, hit_rates, verdict
from .protocol import Score, make_lists, named_models

DAY = 86_400


@dataclass(frozen=True)
class HorizonResults(HitRates):
    """What :meth:`Horizon.evaluate` found.

    A share is given as its `mean`, with `low` and `high` of the 95% interval.

    Attributes:
        users: How many users were tested.
        hit_rate: For each model, the share of them who took something on their list.
        lead: For each other model, the first one's hit rate minus its own.
        precision: For each model, the share of its lists' `k` places that were taken.
        taken: How many items those users took, each counted once per user.
        k: The list length.
        days: The length of the horizon.
        logged_days: How many of those days the log covers.
        verdict: One sentence on the first model: against the rival's lists, or else
            against the baselines. It is empty where there are neither.
        recall: For each model, the mean share of a user's items that were listed.
        map: For each model, the mean average precision at `k`, as in RelBench.
    """

    precision: dict[str, float]
    taken: int
    k: int
    days: int
    logged_days: int
    verdict: str
    recall: dict[str, float]
    map: dict[str, float]


class Horizon:
    """All that users took in the days after a time split, to test lists against.

    Each user gets one list, made at the split from the items released by then. A user
    is tested if they have an event before the split and another within the horizon.
    If the log ends before the horizon does, there is a warning.

    Args:
        data: The whole graph that was split, with dates or Unix seconds as times.
        split: From `time_split`.
        days: The length of the horizon.
        at: When it begins: the `at` of `time_split`. If `None`, it begins with the
            first event after the split. (default: :obj:`None`)
        rival: Lists to test too, as `'current'`. Only users who have one are tested.
            (default: :obj:`None`)
        exclude_seen: Whether to leave the items in a user's history out of the lists
            and of what counts as a hit. (default: :obj:`True`)
        new_users: Whether to test the users with no event before the split too.
            (default: :obj:`False`)

    Example:
        >>> from torch_geometric_hsal import build_graph, time_split
        >>> dates = pd.to_datetime(['2024-05-01', '2024-06-02', '2024-06-07'])
        >>> data, _ = build_graph({'user': [0] * 3, 'item': [0, 1, 2], 'time': dates})
        >>> split = time_split(data, at='2024-06-01')
        >>> def newest(data, targets):
        ...     return torch.arange(3.0).repeat(len(targets), 1)
        >>> week = Horizon(data, split, 7, at='2024-06-01')
        >>> week.evaluate(newest, k=1).hit_rate['hsal']['mean']
        1.0
    """

    def __init__(
        self,
        data: HeteroData,
        split: Split,
        days: int,
        *,
        at: Any = None,
        rival: Rival | None = None,
        exclude_seen: bool = True,
        new_users: bool = False,
    ) -> None:
        if not isinstance(days, int | np.integer) or days < 1:
            raise ValueError(f"'days' must be a whole number from 1 up, got {days!r}")
        if stream_start(split.test.data) is not None:
            raise ValueError("A horizon needs a split with targets='first'")
        self._split, self._rival, self._exclude_seen = split, rival, exclude_seen
        before = store_of(split.test.data)
        whole = store_of(data, before.schema.interacts)
        start = _start(whole, before, split.test.targets, at)
        in_log = int((whole.columns['time'][-1] - start) // DAY) + 1
        self.days, self.logged_days = int(days), min(int(days), in_log)

        end, events = start + self.logged_days * DAY, before.schema.interacts
        taken = horizon_targets(
            data, start, end, exclude_seen=exclude_seen, edge_type=events
        )
        if not new_users:
            taken = taken[np.diff(before.index.user_ptr)[taken.user.numpy()] > 0]
        if rival is not None:
            taken = taken[rival.has_list(taken)]
        if len(taken) == 0:
            raise ValueError(
                f'No user{"" if new_users else " with earlier events"}'
                f'{" who has a list" if rival else ""} takes anything'
                f'{" new" if exclude_seen else ""} within {days:,} day(s) of the split'
            )
        if in_log < days:
            warnings.warn(
                f'The horizon of {days:,} days runs past the end of the log, so its '
                f'figures are those of {in_log:,} day(s)',
                stacklevel=2,
            )
        user = taken.user.unique()
        cutoff = torch.full_like(user, before.last_ordinal)
        time = torch.full_like(user, start, dtype=torch.as_tensor(start).dtype)
        # One target for each tested user, and the (user, item) pairs that are hits.
        self.test = Stage(split.test.data, Targets(user, cutoff, time=time))
        self.taken = taken

    def evaluate(
        self,
        score: Score | Mapping[str, Score],
        k: int | None = None,
        *,
        baselines: bool = True,
    ) -> HorizonResults:
        """Makes each model's lists, and looks for their items among those taken.

        Args:
            score: As for :func:`evaluate`. The leads and the verdict are those of the
                first one.
            k: The list length. If `None`, it is 10, or the median length of the rival's
                lists if that is less. (default: :obj:`None`)
            baselines: Whether to test the baselines too. (default: :obj:`True`)
        """
        # It imports torchmetrics, which would slow down every start.
        from torch_geometric.metrics import LinkPredMAP, LinkPredRecall

        k = list_length(k, self._rival)
        models = named_models(score, self._split, self._exclude_seen, baselines)
        opponents = [name for name in list(models)[1:] if name in BASELINE_NAMES]
        if self._rival is not None:
            models, opponents = self._rival.beside(models), [CURRENT]
        if not models:
            raise ValueError('There is no model to evaluate')
        lists = {
            name: make_lists(model, self.test, k, self._exclude_seen)
            for name, model in models.items()
        }
        found = {name: self._is_taken(x) for name, x in lists.items()}
        rates = hit_rates({name: x.any(dim=1) for name, x in found.items()})
        return HorizonResults(
            **vars(rates),
            precision={name: int(x.sum()) / (k * len(x)) for name, x in found.items()},
            recall={name: self._mean(LinkPredRecall, x) for name, x in lists.items()},
            map={name: self._mean(LinkPredMAP, x) for name, x in lists.items()},
            taken=len(self.taken),
            k=k,
            days=self.days,
            logged_days=self.logged_days,
            verdict=_verdict(rates, opponents, self.logged_days) if opponents else '',
        )

    def _mean(self, kind: type, lists: Tensor) -> float:
        """One of PyG's `LinkPred` metrics, over the whole length of the lists."""
        row = torch.searchsorted(self.test.targets.user, self.taken.user)
        metric, no_item = kind(lists.size(1)), store_of(self.test.data).num_items
        # PyG could count a padding of -1 as a hit of the row before.
        metric.update(lists.where(lists >= 0, no_item), (row, self.taken.item))
        return float(metric.compute())

    def _is_taken(self, lists: Tensor) -> Tensor:
        listed = self.test.targets.user[:, None] << 32 | lists  # Padding stays -1.
        return torch.isin(
            listed, self.taken.user << 32 | torch.as_tensor(self.taken.item)
        )


def _start(whole: EventStore, before: EventStore, test: Targets, at: Any) -> float:
    """When the horizon begins. Checks that `before` is a prefix of `whole`."""
    time, limit = whole.columns['time'], len(before)
    # A log without times has its rows' numbers, and milliseconds pass the year 2242.
    if not max(10**8, len(whole)) <= time[-1] < 2**33:
        raise ValueError(
            'A horizon counts days, but the log has no dates or Unix seconds as times'
        )
    if len(whole) <= limit or whole.num_items != before.num_items:
        raise ValueError("'data' must be the whole graph that was split")
    if (test.cutoff != before.last_ordinal).any() or not all(
        np.array_equal(whole.columns[name][:limit], before.columns[name])
        for name in ('user', 'item')
    ):
        raise ValueError("A horizon needs a split of 'data' by time_split")
    if at is None:
        return time[limit]
    moment = to_seconds(pd.Series([at], name='at'), 'arguments').to_numpy()[0]
    if not time[limit - 1] < moment <= time[limit]:
        raise ValueError(f"'at' must be the moment of the split, got {at!r}")
    return moment.astype(time.dtype)


def _verdict(rates: HitRates, opponents: list[str], days: int) -> str:
    ours, (finding, opponent) = next(iter(rates.hit_rate)), rates.judge(opponents)
    theirs = 'the current lists' if opponent == CURRENT else opponent
    if finding == 'better' and len(opponents) > 1:
        theirs = f'every baseline, of which {opponent} is the best'
    sentence = verdict(ours, theirs, 'hit rate', rates.lead[opponent], rates.users)
    return sentence if finding == 'too few' else f'Within {days:,} day(s), {sentence}'
