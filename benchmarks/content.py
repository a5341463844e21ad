"""Checks what titles, ratings and the last events do for a model in service.

    python benchmarks/content.py --data FOLDER [--parts NAME...] [--model FILE]

`titles` and `ratings` ask a model of goodbooks, `--model` if that is given. `history`
and `last-events` train on the first 90% of `--set`, and test on users' next events.
"""

import argparse
import copy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from real_data import FILES, add_data_option, read_tables

from torch_geometric_hsal import Recommender, build_graph, leave_one_out, time_split
from torch_geometric_hsal.evaluation import rank_targets
from torch_geometric_hsal.evaluation.intervals import paired_interval
from torch_geometric_hsal.evaluation.metrics import gains
from torch_geometric_hsal.evaluation.protocol import without_repeats

NO_RULES = {'skip_unbegun': False, 'max_per_series': None, 'skip_editions': False}


@cache
def goodbooks() -> Recommender:
    if args.model:
        return Recommender.load(args.model)
    return Recommender(progress=False).fit(*read_tables(args.data, 'goodbooks'))


@cache
def by_time() -> tuple[Recommender, pd.DataFrame, pd.DataFrame]:
    """A model of the first 90% of the events, those, and the rest."""
    events, items = read_tables(args.data, args.set)
    if 'time' in events:
        events = events.sort_values('time', kind='stable')
    cut = len(events) - round(len(events) / 10)
    # All items are on offer, as in a split.
    items = items.merge(events[['item']].drop_duplicates(), how='outer')
    return (
        Recommender(progress=False).fit(events[:cut], items),
        events[:cut],
        events[cut:],
    )


def rank_in(lists: pd.DataFrame, wanted: pd.DataFrame) -> torch.Tensor:
    """The rank of each wanted pair of a user and an item, or infinity."""
    rank = wanted[['user', 'item']].merge(lists, how='left')['rank']
    return torch.tensor(rank.to_numpy(float, na_value=np.inf))


def compare(what: str, rank: torch.Tensor, against: torch.Tensor) -> None:
    ours, theirs = (gains(x, 10)['ndcg'] for x in (rank, against))
    gain = '{mean:+.4f} [{low:+.4f}, {high:+.4f}]'.format(
        **paired_interval(ours, theirs)
    )
    print(f'{args.set}, {what}: {ours.mean():.4f} against {theirs.mean():.4f}, {gain}')


def titles() -> None:
    """A new standalone title by each of the ten most read authors."""
    model = copy.deepcopy(goodbooks())
    events = model.events.merge(model.items[['item', 'group']])
    authors = events['group'].value_counts().index[:10]
    new = [f'new {k}' for k in range(10)]
    table = {'item': new, 'title': 'The Salt Orchard', 'group': authors}
    model.append(model.events[:0], pd.DataFrame(table))
    for item, author in zip(new, authors):
        users = events[events['group'] == author]['user'].value_counts().index[:10]
        lists = model.recommend(users, k=len(model.items), **NO_RULES)
        rank = lists[lists['item'] == item]['rank'].median()
        print(f'a new title by {author}, for the ten biggest readers: rank {rank:.0f}')


def ratings() -> None:
    """The second volume, for new users who gave the first 1 or 5 stars."""
    model = copy.deepcopy(goodbooks())
    items = model.items.drop_duplicates(['series', 'position'])
    first, second = (items[items['position'] == n] for n in (1, 2))
    pairs = first.merge(second, on='series').sample(200, random_state=0)
    for stars in (1, 5):
        user = [f'{stars} stars, {k}' for k in range(len(pairs))]
        model.append({'user': user, 'item': pairs['item_x'], 'rating': [stars] * 200})
        lists = model.recommend(user, k=1000, **NO_RULES)
        wanted = pd.DataFrame({'user': user, 'item': pairs['item_y']})
        rank = rank_in(lists, wanted).clamp(max=1000).mean()
        print(f'the next volume after a rating of {stars}: mean rank {rank:.1f}')


def history() -> None:
    """Users' items as bare histories, against the same users as known ones."""
    model, past, later = by_time()
    wanted = later[later['user'].isin(past['user'])].drop_duplicates('user')
    taken = past.groupby('user')['item'].agg(list)
    bare = pd.concat(
        model.recommend(history=taken[user], **NO_RULES).assign(user=user)
        for user in wanted['user']
    )
    known = model.recommend(wanted['user'], **NO_RULES)
    compare('bare against known', rank_in(bare, wanted), rank_in(known, wanted))


def last_events() -> None:
    """`fit`, against a training that holds out every user's last event."""
    model, past, later = by_time()
    content = {'content': True, 'feedback': True}
    graph = build_graph(past, model.items, **content)[0]
    held_out = Recommender(progress=False).fit_split(leave_one_out(graph, test=False))
    events = pd.concat([past, later])
    data, ids = build_graph(events, model.items, **content)
    assert ids.item.raw.equals(model.ids.item.raw)
    test = without_repeats(time_split(data).test)
    ranks = (rank_targets(x.score, test) for x in (model, held_out))
    compare('with against without the last events', *ranks)


PARTS = {
    x.__name__.replace('_', '-'): x for x in (titles, ratings, history, last_events)
}
parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_data_option(parser)
parser.add_argument('--parts', nargs='+', choices=PARTS, default=list(PARTS))
parser.add_argument('--set', choices=FILES, default='amazon-beauty')
parser.add_argument(
    '--model', type=Path, help='of goodbooks; by default one is trained'
)
args = parser.parse_args()
for part in args.parts:
    PARTS[part]()
