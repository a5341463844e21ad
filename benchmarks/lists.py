"""Measures `recommend`: its reasons, and what `novelty` and `min_support` cost.

    python benchmarks/lists.py --data FOLDER [--set NAME] [--period val] [--model FILE]

A model learns the first 80% of the events. It is given the next 10% by `append`, and is
tested on the last 10%. With `--period val`, by which rules and constants are chosen, it
is tested on that next 10%, and the last are not read. `--model` stores the model, or
loads it if the file is there.
"""

import argparse
import copy
from functools import partial

import numpy as np
import pandas as pd
import torch
from real_data import add_period_options, model_before_period

from torch_geometric_hsal import Targets
from torch_geometric_hsal.data import Stage
from torch_geometric_hsal.evaluation import rank_targets

PARTS = ['support', 'leak', 'lists', 'reasons']
#: The kinds of reasons that rest on other users.
OF_OTHERS = [
    'often_after',
    'often_before',
    'because_taken',
    'taken_by_others',
    'popular_with',
]

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_period_options(parser)
add = parser.add_argument
add('--parts', nargs='+', choices=PARTS, default=PARTS)
add('--novelty', type=float, nargs='*', default=[0.5, 0.7, 1])
add('--max-users', type=int, default=5000, help='how many get a list')
add('--max-targets', type=int, default=20_000, help='how many events are ranked')
add('--removals', type=int, default=1000, help='how many named items are taken out')
args = parser.parse_args()
rng = np.random.default_rng(0)


def sample(values: pd.Index, size: int, rng: np.random.Generator = rng) -> pd.Index:
    return values[np.sort(rng.permutation(len(values))[:size])]


def report_support() -> None:
    """Ranks the period's events, each from all that came before it."""
    served = copy.deepcopy(model).append(later)
    log, ids = served.events, served.ids
    is_target = log.duplicated('user') & ~log.duplicated(['user', 'item'])
    log = log.loc[
        sample(log.index[is_target & (log.index >= len(past))], args.max_targets)
    ]
    user, item = (getattr(ids, x).to_index(log[x]) for x in ('user', 'item'))
    stage = Stage(served.data, Targets(user, torch.tensor(log.index - 1), item))
    gain = pd.DataFrame(index=log['user'])
    for people in (1, 3):
        rank = rank_targets(partial(served.served_score, min_support=people), stage)
        gain[people] = ((rank <= 10) / (1 + rank).log2()).numpy()
    # One user's events are not independent, so the interval is over users.
    one, three = (x for _, x in gain.groupby('user').sum().items())
    ratio = three.sum() / one.sum()
    margin = 1.96 * (three - ratio * one).sem() / one.mean()
    print(
        f'\nServed NDCG@10 of {len(log):,} events: {gain[1].mean():.4f} at '
        f'min_support=1, {gain[3].mean():.4f} at 3: {ratio - 1:+.1%} ± {margin:.1%}',
        flush=True,
    )


def report_leak() -> None:
    """Asks after items of one person. Without her events, chance and content remain."""
    pairs = past[['item', 'user']].drop_duplicates()
    lone = pairs.drop_duplicates('item', keep=False).drop_duplicates('user')
    lone = lone[lone['user'].map(histories.str.len()) >= 5]
    lone = lone.loc[sample(lone.index, 150)]
    print(f'\nLists after {len(lone)} items of one person that hold another of hers')
    for name, asked, people in [
        ('min_support=1', model, 1),
        ('min_support=3', model, 3),
        (
            'the same, after forgetting them',
            copy.deepcopy(model).forget(lone['user']),
            3,
        ),
    ]:
        ask = partial(asked.recommend, min_support=people, on_unknown='ignore')
        told = [
            ask(history=[item])['item'].isin(histories[user]).any()
            for item, user in lone.to_numpy()
        ]
        print(f'{name}: {sum(told)}', flush=True)


def report_lists() -> None:
    """Makes lists at the start of the period, as a nightly job does."""
    known = pd.MultiIndex.from_frame(past[['user', 'item']])
    answers = later[later['user'].isin(past['user'])].drop_duplicates('user')
    answers = answers[~pd.MultiIndex.from_frame(answers[['user', 'item']]).isin(known)]
    answers = answers.loc[sample(answers.index, args.max_users), ['user', 'item']]
    print(
        f'\nNDCG@10 of {len(answers):,} next events; the rest of {len(users):,} lists'
    )
    print(
        '| Setting | NDCG@10 | Change | Lists with the commonest title | Items listed |'
    )
    print('| --- ' * 5 + '|')
    base = None
    for setting in [{}, *({'novelty': x} for x in args.novelty), {'min_support': 1}]:
        lists = model.recommend(users.union(answers['user']), **setting)
        rank = answers.merge(lists, how='left')['rank']
        gain = (1 / np.log2(1 + rank)).fillna(0)
        base = gain if base is None else base
        change = (gain - base) / base.mean()
        counts = lists['item'][lists['user'].isin(users)].value_counts()
        print(
            f'| {setting or "default"} | {gain.mean():.4f} '
            f'| {change.mean():+.1%} ± {1.96 * change.sem():.1%} '
            f'| {counts.iloc[0] / len(users):.1%} | {len(counts):,} |',
            flush=True,
        )


def count_people(line: pd.Series) -> int:
    """Other users with both items, and within five events where a reason says often."""
    own, other = (past[past['item'] == line[x]] for x in ('item', 'reason_item'))
    both = own[own['user'] != line['user']].merge(other, on='user')
    if line['reason'].startswith('often'):
        way = 1 if line['reason'].startswith('often taken after') else -1
        both = both[(way * (both['place_x'] - both['place_y'])).between(1, 5)]
    return both['user'].nunique()


def removal_lowers(line: pd.Series) -> bool:
    rest = [item for item in histories[line['user']] if item != line['reason_item']]
    if not rest:
        return True  # Without a history, the model gives no score at all.
    without = model.recommend(history=rest, among=[line['item']], skip_unbegun=False)
    return bool((without['score'] < line['score']).all())


def report_reasons() -> None:
    lists = model.recommend(users)
    form = lists['reason_kind']
    print(f'\nReasons in {len(users):,} lists')
    print(
        form.value_counts(normalize=True).map('{:.1%}'.format).to_string(header=False)
    )
    print(f'Naming no item: {lists["reason_item"].isna().mean():.1%}')
    for kind in sorted(set(OF_OTHERS) & set(form)):
        lines = lists.index[form == kind]
        people = lists.loc[sample(lines, 100)].apply(count_people, axis=1)
        enough = f'{(people >= 3).sum()} of {len(people)}'
        print(f"'{kind}' with 3 or more people in the log: {enough}")

    # Only a bare history lets a caller take an item out.
    asked = sample(users, args.removals // 10, np.random.default_rng(1))
    lists = pd.concat(
        [model.recommend(history=histories[x]).assign(user=x) for x in asked]
    )
    lists = lists[lists['reason_item'].notna()]
    lowers = lists.apply(removal_lowers, axis=1)
    print(f'\nLower without the named item: {lowers.mean():.1%} of {len(lists):,}')
    by_form = lowers.groupby(lists['reason_kind'].to_numpy())
    print(by_form.agg(['mean', 'size']).round(3).to_string(header=False))


model, later = model_before_period(args)
past = model.events
past = past.assign(place=past.groupby('user').cumcount())
histories = past.groupby('user')['item'].agg(list)
users = sample(histories.index, args.max_users)

print(f'{args.set}, {args.period} period')
for part, report in zip(
    PARTS, [report_support, report_leak, report_lists, report_reasons]
):
    if part in args.parts:
        report()
