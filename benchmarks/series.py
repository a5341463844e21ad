"""Measures how lists follow series: `up_next`, box sets, low ratings and new volumes.

    python benchmarks/series.py --data FOLDER [--set NAME] [--period val] [--model FILE]

The model, the periods and `--model` are those of `lists.py`. Box sets and ratings are
rare, so those of the whole log up to the period's end are counted.
"""

import argparse
import copy

import numpy as np
import pandas as pd
import torch
from real_data import add_period_options, model_before_period

from torch_geometric_hsal import Targets

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_period_options(parser)
add = parser.add_argument
add('--max-targets', type=int, default=2000, help='how many events get a shelf')
add('--new-volumes', type=int, default=30, help='how many series get one')
args = parser.parse_args()


def report_order(name: str, cases: list[tuple[pd.Series, pd.DataFrame]]) -> None:
    """`cases` has events with their user's whole shelf, and when it was made."""
    gains = []
    for event, shelf in cases:
        own = by_user[event['user']].loc[: shelf.attrs['until'] - 1].reset_index()
        latest = np.fmax(  # A box set is in no series, but the reason names it.
            shelf['series'].map(own.groupby('series')['index'].max()).astype(float),
            shelf['reason_item'].map(own.groupby('item')['index'].max()).astype(float),
        )
        if (is_it := (shelf['item'] == event['item']).to_numpy()).any():
            ranks = [shelf['rank'], latest.rank(ascending=False, method='first')]
            rank = np.array([x[is_it].item() for x in ranks])
            gains.append([event['user'], *((rank <= 10) / np.log2(1 + rank))])
    gain = pd.DataFrame(gains, columns=['user', 'model', 'latest']).set_index('user')
    step = gain['model'] - gain['latest']
    # One user's events are not independent, so the interval is over users.
    margin = (
        1.96 * np.linalg.norm((step - step.mean()).groupby('user').sum()) / len(step)
    )
    print(
        f'NDCG@10 of {len(gain):,} continuations, {name}: {gain["model"].mean():.4f}, '
        f'by latest activity {gain["latest"].mean():.4f}: '
        f'{step.mean():+.4f} ± {margin:.4f}',
        flush=True,
    )


def report_shelves() -> None:
    """A continuation is an event whose item is anywhere on its user's shelf."""
    begun = log.duplicated(['user', 'series']) & log['series'].notna()
    targets = log[begun & (log.index >= start)]
    shelves = dict([*model.up_next(k=10**6).groupby('user')])
    cases = []
    for _, event in targets[targets['user'].isin(shelves)].iterrows():
        shelves[event['user']].attrs['until'] = start
        cases.append((event, shelves[event['user']]))
    report_order("on the shelf of the period's start", cases)

    cases = []
    for row, event in targets.sample(frac=1, random_state=0)[
        : args.max_targets
    ].iterrows():
        recent = by_user[event['user']].loc[start : row - 1, later.columns]
        shelf = model.up_next(
            [event['user']], 10**6, recent=recent, on_unknown='ignore'
        )
        shelf.attrs['until'] = row
        cases.append((event, shelf))
    report_order('on the shelf just before each', cases)


def report_straight_after(name: str, cases: pd.DataFrame) -> None:
    """`cases` has events, each with the `series` and `position` of a volume."""
    cases = cases[['user', 'series', 'position']].reset_index(names='row')
    volumes = catalogue[['item', 'series', 'position']]
    first = log.reset_index().groupby(['user', 'series', 'position'])['index'].min()
    cases = cases.join(first, on=first.index.names).merge(volumes)
    cases = cases[~(cases['index'] <= cases['row'])]  # The user has it already.
    if cases.empty:
        return
    user, item = (getattr(served.ids, x).to_index(cases[x]) for x in ('user', 'item'))
    score = served.served_score(
        served.data, Targets(user, torch.tensor([*cases['row']]))
    )
    own = score[torch.arange(len(item)), item]
    cases['is_listed'] = ((score >= own[:, None]).sum(dim=1) <= 10).numpy()
    is_listed = cases.groupby('row')['is_listed'].any()
    print(f'In the top ten, {name}: {is_listed.sum()} of {len(is_listed)}', flush=True)


def report_new_volumes() -> None:
    """Adds a volume to some series, and asks for those who liked the one before."""
    whole = catalogue[catalogue['position'] % 1 == 0].sort_values('position')
    last = whole.drop_duplicates('series', keep='last')
    fans = log.loc[log['rating'] >= 4, ['user', 'item']].merge(last[['item', 'series']])
    count = fans['series'].value_counts().sort_index()
    chosen = count[count >= 10].sample(args.new_volumes, random_state=0).index
    new = last[last['series'].isin(chosen)].reindex(
        columns=['series', 'position', 'group']
    )
    new['position'] += 1
    new['item'] = new['title'] = 'More of ' + new['series']
    asked, fans = (
        copy.deepcopy(served).append(later[:0], new),
        fans[['user', 'series']],
    )
    fans = fans.merge(new[['series', 'item']]).drop(columns='series')
    rank = fans.merge(asked.up_next(fans['user'], 10**6), how='left')['rank']
    print(
        f'A new volume, for {len(fans)} who liked the one before: {rank.count()} have '
        f'it up next, {(rank <= 10).sum()} in the first ten, and '
        f'{len(fans.merge(asked.recommend(fans["user"])))} are recommended it'
    )


model, later = model_before_period(args)
start, served = int(later.index[0]), copy.deepcopy(model).append(later)
catalogue = served.items
log = served.events.merge(
    catalogue[['item', 'series', 'position', 'title']], how='left'
)
by_user = dict([*log.groupby('user')])

print(f'{args.set}, {args.period} period')
report_shelves()
if 'rating' in log:
    box = log['title'].str.extract(r'\((?P<series>[^()]+?),? #1-(?P<position>\d+)\)')
    box = log.assign(series=box['series'], position=box['position'].astype(float) + 1)
    box = box.dropna(subset='series')
    report_straight_after('the next volume after a box set', box[box['rating'] > 1])
    hated = log[(log['position'] == 1) & (log['rating'] == 1)].assign(position=2.0)
    report_straight_after('#2 after one star for #1', hated)
    report_new_volumes()
