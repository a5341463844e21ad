"""Is a model better than the recommendations that are in use?"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMap, IdMaps, Split, Stage, Targets
from ..events.tables import Table
from .intervals import MIN_USERS, Interval, paired_interval
from .metrics import gains
from .protocol import (
    KS,
    Ranking,
    Results,
    Score,
    named_models,
    rank_and_list,
    tabulate,
    without_repeats,
)

#: The name of the rival's lists in the results.
CURRENT = 'current'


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
        lengths = pairs['user'][pairs['user'] >= 0].value_counts()
        self._owners_of_lists = torch.tensor(lengths.index.to_numpy())
        self.k = min(10, int(lengths.median()))
        pairs = pairs[(pairs >= 0).all(axis=1)].drop_duplicates()
        self._lists = pairs.assign(place=pairs.groupby('user').cumcount())

        data, targets = without_repeats(split.test) if exclude_seen else split.test
        has_list = self.has_list(targets)
        if not has_list.any():
            raise ValueError('No user with an event to predict has a list')
        if not has_list.all():
            warnings.warn(
                f'{int((~has_list).sum()):,} of {len(targets):,} users have no current '
                f'list, and are left out for all models',
                stacklevel=2,
            )
        self.test = Stage(data, targets[has_list])

    def has_list(self, targets: Targets) -> Tensor:
        """:meta private:"""
        return torch.isin(self._owners(targets), self._owners_of_lists)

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
        k = list_length(k, self)
        models = named_models(score, self._split, self._exclude_seen)
        rankings = {
            name: rank_and_list(model, self.test, max(*KS, k), self._exclude_seen)
            for name, model in self.beside(models).items()
        }
        return self.compare_rankings(rankings, k, seed)

    def beside(self, models: dict[str, Score]) -> dict[str, Score]:
        """The models, and last the lists.

        :meta private:
        """
        if CURRENT in models:
            raise ValueError(f'The name {CURRENT!r} is that of the lists')
        return models | {CURRENT: self.score}

    def compare_rankings(
        self, rankings: Mapping[str, Ranking], k: int, seed: int
    ) -> Comparison:
        """:meth:`compare`, for rankings of `self.test` that include the lists' own.

        :meta private:
        """
        theirs = gains(rankings[CURRENT].rank, k)
        differences = {
            name: {
                f'{metric}@{k}': paired_interval(gain, theirs[metric], seed)
                for metric, gain in gains(ranking.rank, k).items()
                if metric != 'mrr'
            }
            for name, ranking in rankings.items()
            if name != CURRENT
        }
        if rankings[CURRENT].rank.isinf().all():
            warnings.warn(
                "No current list holds its user's next item. If the lists were made "
                'after the split, they leave out what was taken since, and must lose',
                stacklevel=3,
            )
        train, ks = self._split.train, sorted({*KS, k})
        results = tabulate(rankings, self.test, train, ks, self._exclude_seen)
        coverage = {x: results[x]['all'][f'coverage@{k}'] or 0.0 for x in results}
        ours, users = next(iter(rankings)), len(self.test.targets)
        verdict = _verdict(ours, k, differences[ours][f'ndcg@{k}'], users)
        return Comparison(results, k, differences, coverage, verdict)

    def _owners(self, targets: Targets) -> Tensor:
        user = targets.user.long()
        return torch.zeros_like(user) if self._is_shared else user


def list_length(k: int | None, rival: Rival | None) -> int:
    """`k`, or by default 10, or the median length of a rival's lists if less."""
    if k is None:
        return 10 if rival is None else rival.k
    if k < 1:
        raise ValueError(f"'k' must be a positive list length, got {k}")
    return k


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
