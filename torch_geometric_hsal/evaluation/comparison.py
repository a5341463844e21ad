"""Is a model better than the recommendations that are in use?"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMap, IdMaps, Split, Stage, Targets
from ..data.from_graph import store_of
from ..data.tables import Table
from .intervals import Interval, paired_interval
from .metrics import gains
from .protocol import (
    Results,
    Score,
    eligible_items,
    named_models,
    rank_targets,
    tabulate,
    without_repeats,
)

#: The name of the rival's lists in the results.
CURRENT = 'current'
#: With fewer users, a bootstrap interval is too narrow to trust.
MIN_USERS = 30


@dataclass(frozen=True)
class Comparison:
    """Models and baselines beside a :class:`.Rival`, whose name is `'current'`.

    Attributes:
        results: As from :func:`evaluate`, for the users whom the rival has a list for.
        k: The list length of the next three.
        differences: `differences[model][metric]` is the model's `hr@k` or `ndcg@k`
            less the rival's: its `mean`, and `low` and `high` of the 95% interval.
        coverage: For each model, the share of the catalogue in anyone's top `k`.
        verdict: One sentence on the first model, by its `ndcg@k`.
    """

    results: Results
    k: int
    differences: dict[str, dict[str, Interval]]
    coverage: dict[str, float]
    verdict: str


class Rival:
    """Another system's lists, checked against a split so that models can be compared.

    The lists must have been made at the split's moment. Items that the catalogue
    lacks are skipped, as are those that the protocol offers to no model.

    Args:
        lists: A table with the columns `user` and `item`, each user's best item
            first. Without `user`, it is one list for everyone.
        split: From `time_split`.
        ids: From `build_graph`.
        exclude_seen: See :func:`evaluate`.

    Example:
        >>> from torch_geometric_hsal import build_graph, time_split
        >>> data, ids = build_graph({'user': [*range(40)] * 2, 'item': [0, 1] * 20
        ...                          + [2] * 40})
        >>> split = time_split(data, val_ratio=0, test_ratio=0.5)
        >>> def newest(data, targets):
        ...     return torch.arange(3.0).repeat(len(targets), 1)
        >>> Rival({'item': [0, 1, 2]}, split, ids).compare(newest).verdict[:42]
        'hsal is better than the current lists: its'
    """

    def __init__(
        self, lists: Table, split: Split, ids: IdMaps, *, exclude_seen: bool = True
    ) -> None:
        frame = pd.DataFrame(lists)
        if 'item' not in frame or frame.empty:
            raise ValueError("The lists need a column 'item' with at least one row")
        self._split, self._exclude_seen = split, exclude_seen
        self._num_items = len(ids.item)
        self._is_shared = 'user' not in frame
        item = _find(frame['item'], ids.item)
        user = torch.zeros_like(item)
        if not self._is_shared:
            user = _find(frame['user'], ids.user)
        pairs = pd.DataFrame({'user': user.numpy(), 'item': item.numpy()})
        self._length = int(pairs['user'][pairs['user'] >= 0].value_counts().median())
        pairs = pairs[(pairs >= 0).all(axis=1)].drop_duplicates()
        self._lists = pairs.assign(place=pairs.groupby('user').cumcount())

        data, targets = without_repeats(split.test) if exclude_seen else split.test
        has_list = torch.isin(self._owners(targets), user)
        if not has_list.any():
            raise ValueError('No user with an event to predict has a list')
        if not has_list.all():
            warnings.warn(
                f'{int((~has_list).sum()):,} of {len(targets):,} users have no current '
                f'list, and are left out for all models',
                stacklevel=2,
            )
        self._test = Stage(data, targets[has_list])

    def score(self, data: HeteroData, targets: Targets) -> Tensor:
        """The lists as scores for :func:`evaluate`; `-inf` for unlisted items."""
        asked = pd.DataFrame({'user': self._owners(targets).numpy()}).reset_index()
        listed = asked.merge(self._lists, on='user')[['index', 'item', 'place']]
        row, item, place = torch.tensor(listed.to_numpy('int64').T)
        scores = torch.full((len(targets), self._num_items), -torch.inf)
        return scores.index_put_((row, item), -place.float())

    def compare(
        self, score: Score | Mapping[str, Score], k: int | None = None, seed: int = 0
    ) -> Comparison:
        """Ranks the same users' next items by the models, the baselines and the lists.

        Args:
            score: See :func:`evaluate`. The verdict is on the first one.
            k: The list length: by default 10, or the lists' median if that is less.
            seed: Draws the bootstrap's samples.
        """
        k = min(10, self._length) if k is None else k
        if k < 1:
            raise ValueError(f"'k' must be a positive list length, got {k}")
        models = named_models(score, self._split, self._exclude_seen)
        if CURRENT in models:
            raise ValueError(f'The name {CURRENT!r} is that of the lists')
        ranks, coverage = {}, {}
        for name, model in {**models, CURRENT: self.score}.items():
            ranks[name], coverage[name] = self._rank(model, k)

        theirs = gains(ranks[CURRENT], k)
        differences = {
            name: {
                f'{metric}@{k}': paired_interval(gain, theirs[metric], seed)
                for metric, gain in gains(ranks[name], k).items()
                if metric != 'mrr'
            }
            for name in models
        }
        if ranks[CURRENT].isinf().all():
            warnings.warn(
                "No current list holds its user's next item. If the lists were made "
                'after the split, they leave out what was taken since, and must lose',
                stacklevel=2,
            )
        ks = sorted({5, 10, 20, k})
        results = tabulate(ranks, self._test, self._split.train, ks, self._exclude_seen)
        ours, users = next(iter(models)), len(self._test.targets)
        verdict = _verdict(ours, k, differences[ours][f'ndcg@{k}'], users)
        return Comparison(results, k, differences, coverage, verdict)

    def _owners(self, targets: Targets) -> Tensor:
        user = targets.user.long()
        return torch.zeros_like(user) if self._is_shared else user

    def _rank(self, score: Score, k: int) -> tuple[Tensor, float]:
        """A model's ranks and its coverage, from one pass over the targets."""
        shown = torch.zeros(self._num_items, dtype=torch.bool)

        def watched(data: HeteroData, targets: Targets) -> Tensor:
            scores = torch.as_tensor(score(data, targets)).cpu()
            eligible = eligible_items(store_of(data), targets, self._exclude_seen)
            if scores.shape == eligible.shape:  # If not, `rank_targets` says so.
                offered = scores.where(eligible & ~scores.isnan(), -torch.inf)
                best, item = offered.topk(min(k, self._num_items))
                shown[item[best > -torch.inf]] = True
            return scores

        rank = rank_targets(watched, self._test, self._exclude_seen)
        return rank, float(shown.double().mean())


def _find(raw: pd.Series, ids: IdMap) -> Tensor:
    index = ids.find(raw)
    unknown = raw[index.numpy() < 0].unique().tolist()
    if (index < 0).all():
        raise ValueError(
            f'No {raw.name} of the lists is known: they have {unknown[0]!r} where '
            f'the log has ids such as {ids.raw[:1].tolist()[0]!r}'
        )
    if unknown:
        warnings.warn(
            f'The current lists have {len(unknown):,} unknown {raw.name}(s), such as '
            f'{unknown[0]!r}, which are skipped',
            stacklevel=3,
        )
    return index


def _verdict(name: str, k: int, gain: Interval, users: int) -> str:
    if users < MIN_USERS:
        return f'{users} user(s) are too few to tell {name} from the current lists.'
    judgement = 'cannot be told from'
    if gain['low'] > 0 or gain['high'] < 0:
        judgement = f'is {"better" if gain["low"] > 0 else "worse"} than'
    return (
        f'{name} {judgement} the current lists: its NDCG@{k} differs by '
        f'{gain["mean"]:+.4f} (95% interval {gain["low"]:+.4f} to '
        f'{gain["high"]:+.4f}, {users:,} users).'
    )
