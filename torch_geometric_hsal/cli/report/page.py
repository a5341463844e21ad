"""Fills the report's template. The wording is there, and all values are escaped."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from jinja2 import Environment, PackageLoader, StrictUndefined
from torch import Tensor
from torch_geometric.data import HeteroData

from ... import __version__
from ..._atomic import replacing
from ..._options import MIN_SUPPORT
from ...candidates.user_counts import count_users
from ...data import EventStore, IdMap, Stage, Targets
from ...data.from_graph import store_of
from ...evaluation import Horizon, HorizonResults
from ...evaluation.baselines import BASELINE_NAMES
from ...evaluation.intervals import MIN_USERS, hit_rates
from ...evaluation.protocol import Ranking, make_lists
from ...evaluation.ranking import best_items
from ...events.eligibility import is_available
from ...events.histories import Histories
from ...recommender.serving.snapshot import TRAILING_MARK
from ..input_files import Inputs
from ..output import printable, show_time

#: How many popular titles get a sample list.
NUM_TITLES = 4


class Trial(NamedTuple):
    """What the report needs of an evaluation, beyond the figures that are printed.

    `served` is the score function of `hsal_served`, which the report is about, and
    `rankings` are those of all models for the targets of `test`.
    """

    served: Callable[[HeteroData, Targets | Histories], Tensor]
    rankings: dict[str, Ranking]
    test: Stage
    horizon: Horizon | None
    k: int
    exclude_seen: bool
    seed: int


def write_report(
    args: Namespace, summary: dict[str, Any], trial: Trial, inputs: Inputs, ids: IdMap
) -> None:
    """Writes `args.report`. `summary` is what `--json` prints."""
    environment = Environment(
        loader=PackageLoader(__package__, '.'),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        'printable': printable,
        'number': '{:,}'.format,
        'percent': '{:.1%}'.format,
        'points': lambda share: f'{100 * share:+.1f}'.replace('-', '\N{MINUS SIGN}'),
        'date': lambda time: show_time(time).removesuffix(' 00:00'),
    }
    environment.globals |= {
        'k': trial.k,
        'baselines': [name for name in BASELINE_NAMES if name in trial.rankings],
        'min_users': MIN_USERS,
        'catalogue': _catalogue(inputs.items, ids).to_numpy().tolist(),
    }
    horizon = summary.get('horizon')
    hits = {name: ranking.rank <= trial.k for name, ranking in trial.rankings.items()}
    listed = trial.rankings['hsal_served'].lists[:, : trial.k]
    listed = listed[listed >= 0]
    page = environment.get_template('page.html').render(
        args=args,
        version=__version__,
        events=len(inputs.events),
        items=len(ids),
        results=summary['results'],
        training=summary['training'],
        comparison=summary.get('comparison'),
        horizon=horizon and HorizonResults(**horizon),
        next_item=hit_rates(hits),
        commonest_item=int(listed.mode().values) if len(listed) else None,
        titles=_title_lists(trial),
        examples=_examples(trial, args.report_users) if args.report_users else [],
        exclude_seen=trial.exclude_seen,
    )
    with replacing(args.report) as file:
        file.write(page.encode(errors='replace'))  # A file's name may not be Unicode.


def _catalogue(items: pd.DataFrame | None, ids: IdMap) -> pd.DataFrame:
    """Each item's `title`, or else its id, and its author or other `group`."""
    table = pd.DataFrame({'item': []}) if items is None else items
    table = table.set_index('item').reindex(ids.raw, columns=['title', 'group'])
    table = table.astype(str).fillna('').replace(TRAILING_MARK, '', regex=True)
    untitled = 'Item ' + ids.raw.astype(str)
    return table.assign(title=table['title'].where(table['title'] != '', untitled))


def _title_lists(trial: Trial) -> dict[int, list[int]]:
    """For a few popular titles, the list of a new user whose history is that title.

    These show what the model does without showing anyone's history.
    """
    data, k = trial.test.data, trial.k
    store, lists = store_of(data), {}
    now, everything = store.columns['time'][-1], np.ones((1, store.num_items), bool)
    for item in _most_popular(store):
        newcomer = Histories.bare(store, np.array([item]), len(store), float(now))
        listed = best_items([trial.served(data, newcomer).numpy()], everything, k)[0]
        if (listed >= 0).any():
            lists[item] = listed[listed >= 0].tolist()
    return lists


def _most_popular(store: EventStore) -> list[int]:
    """The available items with the most users, at most one from each series."""
    item = np.arange(store.num_items)
    nobody = np.full_like(item, -1)
    users = pd.Series(count_users(store, item, nobody, len(store), store.num_users))
    users = users[is_available(store, store.columns['time'][-1])]
    known = users[users >= MIN_SUPPORT].sort_values(ascending=False, kind='stable')
    series = pd.Series(store.catalogue.series[known.index], known.index)
    return series.index[(series < 0) | ~series.duplicated()][:NUM_TITLES].tolist()


def _examples(trial: Trial, count: int) -> list[dict[str, list[int]]]:
    """For random tested users: their history (latest first), list and later items."""
    data, targets = trial.horizon.test if trial.horizon else trial.test
    later = trial.horizon.taken if trial.horizon else targets
    generator = torch.Generator().manual_seed(trial.seed)
    drawn = targets[torch.randperm(len(targets), generator=generator)[:count]]
    lists = make_lists(trial.served, Stage(data, drawn), trial.k, trial.exclude_seen)
    store = store_of(data)
    past = Histories.of(store, drawn)
    return [
        {
            'history': _items(torch.from_numpy(store.taken[start:end]).flip(0)),
            'listed': _items(listed),
            'taken': _items(torch.as_tensor(later.item)[later.user == user]),
        }
        for user, start, end, listed in zip(drawn.user, past.start, past.end, lists)
    ]


def _items(index: Tensor) -> list[int]:
    return index[index >= 0].tolist()
