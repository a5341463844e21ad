"""Compares `similar` with the neighbours of `implicit`'s ALS and item-kNN, by time.

All learn from the first 90% of a log. The next 5% choose the rivals' settings, and the
last 5% are the test. Each event there asks for its item's ten neighbours, and is to
find what its reader took within five events of it, before or after, in that period.

Usage: python benchmarks/similar.py goodbooks [--model FILE] [--validation]
Needs: pip install implicit
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from real_data import FILES, add_data_option
from scipy.sparse import csr_matrix

from torch_geometric_hsal import Recommender, read_events, read_items
from torch_geometric_hsal.evaluation.intervals import paired_interval
from torch_geometric_hsal.recommender.serving import similarity

K, REACH = 10, 5
#: Takes the items' indices, and gives `[len(items), K]` neighbours; -1 is none.
Neighbours = Callable[[np.ndarray], np.ndarray]


class Period:
    """Some events, each with the items that its reader took around it."""

    def __init__(self, events: pd.DataFrame, model: Recommender) -> None:
        item = pd.Series(model.ids.item.to_index(events['item']).numpy(), events.index)
        shifts = [n for n in range(-REACH, REACH + 1) if n]
        near = np.stack([item.groupby(events['user']).shift(n) for n in shifts], 1)
        near = np.sort(np.nan_to_num(near, nan=-2).astype(np.int64), axis=1)
        near[(np.diff(near, prepend=-2) == 0) | (near == item.to_numpy()[:, None])] = -2
        asks = (near >= 0).any(axis=1)
        self.near, self.user = near[asks], events['user'].to_numpy()[asks]
        self.items, self.row = np.unique(item[asks], return_inverse=True)
        self.num_events = pd.Series(self.user).groupby(self.user).size()

    def recall(self, neighbours: Neighbours) -> pd.Series:
        """Each reader's mean, so that one long history does not decide."""
        listed = neighbours(self.items)[self.row]
        hits = (self.near[:, :, None] == listed[:, None]).any(axis=2).sum(axis=1)
        return pd.Series(hits / (self.near >= 0).sum(axis=1)).groupby(self.user).mean()


def split(folder: Path, name: str, stored: Path | None) -> tuple[Any, Period, Period]:
    """The model of the first 90%, the validation period and the test period."""
    events, items = (next((folder / name).glob(pattern)) for pattern in FILES[name])
    log = read_events(events, include=['rating'])
    if 'time' in log:
        log = log.sort_values('time', kind='stable', ignore_index=True)
    first, second = int(0.9 * len(log)), int(0.95 * len(log))
    if stored is None:
        model = Recommender(progress=False).fit(log[:first], read_items(items))
    else:
        model = Recommender.load(stored)
        if model.events['item'].tolist() != log['item'][:first].tolist():
            raise SystemExit(f'{stored} is no model of the first 90% of {name}')
    return model, Period(log[first:second], model), Period(log[second:], model)


def ours(model: Recommender, items: np.ndarray, **options: Any) -> np.ndarray:
    ids = model.ids.item
    table = model.similar(ids.to_raw(items), K, **options)
    listed = np.full((len(items), K), -1)
    row = items.searchsorted(ids.to_index(table['source']).numpy())
    listed[row, table['rank'] - 1] = ids.to_index(table['item']).numpy()
    return listed


def theirs(rival: Any, taken: csr_matrix, items: np.ndarray) -> np.ndarray:
    """A rival's neighbours, filled up with the most taken items where it has none."""
    count = taken.getnnz(axis=0)
    popular = (-count).argsort(kind='stable')[: 2 * K + 1].tolist()
    lists = []
    for item, found, score in zip(items, *rival.similar_items(items, N=K + 1)):
        found = found[(score > 0) & (count[found] > 0) & (count[item] > 0)].tolist()
        lists.append([x for x in dict.fromkeys(found + popular) if x != item][:K])
    return np.array(lists)


def rivals() -> Iterator[tuple[str, str, Any]]:
    """Each family, and its settings in words."""
    from implicit import als
    from implicit import nearest_neighbours as knn

    yield 'item-kNN', 'cosine', knn.CosineRecommender(K=2 * K)
    yield 'item-kNN', 'TF-IDF', knn.TFIDFRecommender(K=2 * K)
    for k1, b in product([1.2, 20, 100], [0, 0.1, 0.3, 0.5, 0.75]):
        yield 'item-kNN', f'BM25, K1={k1}, B={b}', knn.BM25Recommender(2 * K, k1, b)
    for factors, penalty, alpha in product([64, 192], [10, 100], [3, 30]):
        rival = als.AlternatingLeastSquares(factors, penalty, alpha, random_state=0)
        yield 'ALS', f'{factors} factors, regularization={penalty}, {alpha=}', rival


def best_rivals(model: Recommender, validation: Period) -> dict[str, Neighbours]:
    ids, events = model.ids, model.events.drop_duplicates(['user', 'item'])
    ends = ids.user.to_index(events['user']), ids.item.to_index(events['item'])
    taken = csr_matrix((np.ones(len(events)), ends), (len(ids.user), len(ids.item)))
    best: dict[str, tuple[float, str, Neighbours]] = {}
    for family, settings, rival in rivals():
        rival.fit(taken, show_progress=False)
        neighbours = partial(theirs, rival, taken)
        recall = validation.recall(neighbours).mean()
        print(f'validation {recall:.4f}  {family}: {settings}', flush=True)
        if family not in best or recall > best[family][0]:
            best[family] = recall, f'{family}: {settings}', neighbours
    return {name: neighbours for _, name, neighbours in best.values()}


def vary_weights(model: Recommender, validation: Period) -> None:
    chosen, neighbours = similarity.WEIGHTS.copy(), partial(ours, model, min_support=1)
    print(f'As chosen: {validation.recall(neighbours).mean():.4f}')
    print(f'{"weight times":<12}{0:>8}{0.5:>8}{2:>8}')
    for name, weight in chosen.items():
        print(f'{name:<12}', end='')
        for factor in (0, 0.5, 2):
            similarity.WEIGHTS.update(chosen | {name: factor * weight})
            print(f'{validation.recall(neighbours).mean():8.4f}', end='', flush=True)
        print()


def compare(model: Recommender, validation: Period, test: Period) -> None:
    others = {k: test.recall(x) for k, x in best_rivals(model, validation).items()}
    print(
        f'\nrecall@{K} of {len(test.row):,} events of {len(set(test.user)):,} readers'
    )

    def means(recall: pd.Series) -> str:
        by_event = np.average(recall, weights=test.num_events)
        return f'{recall.mean():.4f} by reader, {by_event:.4f} by event'

    for name, recall in others.items():
        print(f'{means(recall)}: {name}')
    best = torch.tensor(max(others.values(), key=pd.Series.mean).to_numpy())
    no_rules = {'max_per_series': None, 'skip_unbegun': False}
    for options in ({}, no_rules):
        for min_support in (1, 3):
            options = options | {'min_support': min_support}
            recall = test.recall(partial(ours, model, **options))
            gain = paired_interval(torch.tensor(recall.to_numpy()), best)
            print(
                f'{means(recall)}: similar, {options}; over the better rival '
                f'{gain["low"]:+.4f} to {gain["high"]:+.4f}'
            )


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('name', choices=FILES)
    parser.add_argument('--model', type=Path, help='fitted on the first 90%%')
    parser.add_argument(
        '--validation',
        action='store_true',
        help="vary each of similar's weights on validation, and leave the test alone",
    )
    add_data_option(parser)
    args = parser.parse_args()
    model, validation, test = split(args.data, args.name, args.model)
    if args.validation:
        vary_weights(model, validation)
    else:
        compare(model, validation, test)
