"""Compares models with the recommendation lists of a system that is in use."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMap, IdMaps, Split, Stage, Targets
from ..data.split import stream_start
from ..events.tables import Table
from .intervals import Interval, paired_interval, verdict
from .metrics import gains
from .protocol import (
    KS,
    Ranking,
    Results,
    Score,
    evaluate,
    named_models,
    without_repeats,
)

#: The name of the rival's lists in the results.
CURRENT = 'current'


@dataclass(frozen=True)
class Comparison:
    """Models and baselines beside a :class:`.Rival`, whose name is `'current'`.

    Attributes:
        results: As from :func:`evaluate`, for the users whom the rival has a list for.
        k: The list length of `differences`, `coverage` and `verdict`.
        differences: `differences[model][metric]` is the model's `hr@k` or `ndcg@k`
            minus the rival's: its `mean`, and `low` and `high` of the 95% interval.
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
    lacks are skipped, as are those that are eligible for no model.

    Args:
        lists: A table with the columns `user` and `item`, each user's best item
            first. Without `user`, it is one list for everyone.
        split: From `time_split`.
        ids: From `build_graph`.
        exclude_seen: Whether to leave out the items in a user's history, and with
            them the targets that are repeats. (default: :obj:`True`)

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
        if stream_start(split.test.data) is not None:
            raise ValueError("Fixed lists need a split with targets='first'")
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
        """A mask of the targets whose users have a list.

        :meta private:
        """
        return torch.isin(self._owners(targets), self._owners_of_lists)

    def score(self, data: HeteroData, targets: Targets) -> Tensor:
        """The lists as scores for :func:`evaluate`; `-inf` for unlisted items."""
        asked = pd.DataFrame({'user': self._owners(targets).numpy()}).reset_index()
        listed = asked.merge(self._lists, on='user')[['index', 'item', 'place']]
        row, item, place = torch.tensor(listed.to_numpy('int64').T)
        scores = torch.full((len(targets), self._num_items), -torch.inf)
        return scores.index_put_((row, item), -place.float())

    def compare(
        self,
        score: Score | Mapping[str, Score],
        k: int | None = None,
        seed: int = 0,
        *,
        baselines: bool = True,
        rankings: dict[str, Ranking] | None = None,
    ) -> Comparison:
        """Ranks the same users' next items by the models, the baselines and the lists.

        Args:
            score: As for :func:`evaluate`. The verdict is on the first one.
            k: The list length. If `None`, it is 10, or the lists' median length if that
                is less. (default: :obj:`None`)
            seed: Seeds the bootstrap. (default: :obj:`0`)
            baselines: Whether to test the baselines too. (default: :obj:`True`)
            rankings: As for :func:`evaluate`. (default: :obj:`None`)
        """
        k, rankings = list_length(k, self), {} if rankings is None else rankings
        models = named_models(score, self._split, self._exclude_seen, baselines)
        results = evaluate(
            self.beside(models),
            self._split._replace(test=self.test),
            ks=sorted({*KS, k}),
            exclude_seen=self._exclude_seen,
            baselines=False,
            rankings=rankings,
        )
        if rankings[CURRENT].rank.isinf().all():
            warnings.warn(
                "No current list holds its user's next item. If the lists were made "
                'after the split, they leave out what was taken since, and must lose',
                stacklevel=2,
            )
        theirs = gains(rankings[CURRENT].rank, k)
        differences = {
            name: {
                f'{metric}@{k}': paired_interval(gain, theirs[metric], seed)
                for metric, gain in gains(rankings[name].rank, k).items()
                if metric != 'mrr'
            }
            for name in models
        }
        coverage = {x: results[x]['all'][f'coverage@{k}'] or 0.0 for x in results}
        ours, users = next(iter(models)), len(self.test.targets)
        lead = differences[ours][f'ndcg@{k}']
        sentence = verdict(ours, 'the current lists', f'NDCG@{k}', lead, users)
        return Comparison(results, k, differences, coverage, sentence)

    def beside(self, models: dict[str, Score]) -> dict[str, Score]:
        """The models, followed by the lists as one more score function.

        :meta private:
        """
        if not models:
            raise ValueError('There is no model to evaluate')
        if CURRENT in models:
            raise ValueError(f'The name {CURRENT!r} is that of the lists')
        return models | {CURRENT: self.score}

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
