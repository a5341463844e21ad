"""What the models of `format_1_limits` are asked, through public names only.

`write_format_1_limits.py` stored the release's answers, and the tests ask again.
"""

import io
import shutil
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from torch_geometric_hsal import (
    HSALGNN,
    CandidateSampler,
    ContinuationHead,
    HSALConv,
    Recommender,
    Targets,
    build_graph,
)
from torch_geometric_hsal.cli import main

FOLDER = Path(__file__).parent / 'format_1_limits'

SMALL = {'num_layers': 1, 'max_items_per_user': 10}
#: Each model's preset and settings. All are of one log.
MODELS = {
    'timeline': ('timeline', {}),
    'repeats': ('timeline', {'exclude_seen': False}),
    'sequels': ('timeline', {**SMALL, 'sequels': True, 'votes': False, 'trend': False}),
    'votes': ('timeline', {**SMALL, 'series': False, 'groups': False, 'max_takers': 8}),
    'no_head': ('timeline', {**SMALL, 'head': False}),
    'paper': ('paper', {'num_layers': 2, 'max_items_per_user': 10}),
}
#: Users who each stand at a limit. The log's script says at which.
AT_LIMITS = ['archivist', 'looper', 'completist', 'at_size', 'over_size', 'collector']
READERS = [f'u{k}' for k in range(8)]
#: A time within the log, and one after it, when all items are out.
EARLIER, LATER = '2021-09-01', '2031-01-01'

HISTORIES = {
    'one': ['hit'],
    'series': ['i3', 's2_1', 'i150', 's2_2'],
    'repeated': ['i1', 'i2', 'i1', 'loop', 'i1'],
    'edition': ['prequel', 's0_1b'],
    'long': [f'i{7 * k % 300}' for k in range(2100)],
    'empty': [],
}
NEW_EVENTS = {
    'user': ['u0', 'newcomer', 'newcomer', 'u1', 'u1', 'u2'],
    'item': ['s1_1', 'hit', 's3_5', 's3_5', 'unlisted', 'i7'],
    'time': [1_800_000_000 + 3600 * k for k in range(6)],
}
NEW_ITEMS = {
    'item': ['s3_6', 's3_7'],
    'series': ['S3', 'S3'],
    'position': [6, 7],
    'group': ['A3', 'A3'],
    'title': ['S3 VI', 'S3 VII'],
}


def stack(tables):
    """One table of the named lists. A bare history's user is ''."""
    table = pd.concat(tables, names=['case']).reset_index('case')
    table['user'] = table['user'].astype(object).fillna('')
    return table.reset_index(drop=True)


def known_scores(model, name):
    """All items' scores for some users, at the end of the log and before it."""
    users = AT_LIMITS if name in ('timeline', 'repeats') else AT_LIMITS[:1]
    user = model.ids.user.to_index([*users, 'u0', 'u1'])
    cutoff = torch.full_like(user, len(model.events) - 1)
    cutoff[-1] = 2047
    return model.score(model.data, Targets(user, cutoff)).numpy()


def known_lists(model):
    ask, some = partial(model.recommend, min_support=1), ['u0', 'collector']
    no_rules = {'skip_unbegun': False, 'max_per_series': None, 'skip_editions': False}
    volumes = ['prequel', 's0_1', 's0_1b', 's0_2', 's0_3', 's0_4', 's5_1', 's5_2']
    return stack(
        {
            'default': ask(AT_LIMITS + READERS[:2], 4),
            'earlier': ask(['u0', 'u1', 'archivist'], 3, at=EARLIER),
            'later': ask(['collector'], among=['s0_4', 's0_5', 'i9'], at=LATER),
            'among': ask(some, among=[*volumes, 's0_5']),
            'no_rules': ask(some, among=volumes, **no_rules),
            'seen': ask(['u0', 'looper'], 3, exclude_seen=False),
            'unseen': ask(['archivist'], 3, exclude_seen=True),
        }
    )


def reasons(model):
    """Lists that reach far enough down to hold each kind of reason."""
    return stack({'reasons': model.recommend(AT_LIMITS + READERS, 8, min_support=1)})


def history_lists(model):
    ask = partial(model.recommend, min_support=1)
    lists = {name: ask(history=items, k=3) for name, items in HISTORIES.items()}
    for name in ('series', 'empty'):
        lists[f'{name}_earlier'] = ask(history=HISTORIES[name], k=3, at=EARLIER)
    lists['often'] = ask(history=['anchor'], among=['thrice', 'twice', 'ahead'])
    lists['unknown_item'] = ask(history=['?', 'i5'], k=3, on_unknown='ignore')
    lists['unknown_user'] = ask(['nobody'], 5, on_unknown='ignore')
    return stack(lists)


def appended_lists(model):
    """Changes `model`."""
    ask = partial(
        model.append(NEW_EVENTS, NEW_ITEMS, allow_future=True).recommend, min_support=1
    )
    return stack(
        {
            'default': ask(['u0', 'u1', 'u3', 'newcomer'], 3),
            'new_volume': ask(['u1', 'newcomer'], among=['s3_6']),
            'unlisted': ask(['newcomer'], among=['unlisted']),
            'history': ask(history=['unlisted', 's3_6'], k=3),
        }
    )


def samples(events, items, exclude_seen):
    """What a `CandidateSampler` gives, as named arrays."""
    data, ids = build_graph(events, items)
    user = ids.user.to_index([*AT_LIMITS, 'u0', 'u1', 'u2', 'archivist'])
    cutoff = torch.full_like(user, len(events) - 1)
    cutoff[-3:] = torch.tensor([2047, 3333, len(events) - 700])
    targets = Targets(user, cutoff, item=ids.item.to_index(['i299'] * len(user)))
    sampler = CandidateSampler(data, exclude_seen=exclude_seen)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        negatives = sampler.negatives(targets)
    parts = {
        'propose': (sampler.propose(targets), 'item features kind source'),
        'taken_only': (sampler.propose(targets, untaken=False), 'item'),
        'catalogue': (sampler.catalogue(targets), 'item log_q blocked trend step'),
        'negatives': (negatives, 'item log_q blocked trend step target_trend'),
    }
    return {
        f'{exclude_seen=}.{name}.{field}': getattr(part, field).numpy()
        for name, (part, fields) in parts.items()
        for field in fields.split()
    }


def state_dict_shapes():
    modules = {
        'head': ContinuationHead(64),
        'conv': HSALConv(64),
        'conv_concat': HSALConv({'user': 8, 'item': 12}, 16, fusion='concat'),
        'gnn': HSALGNN(5, 7),
        'gnn_timeline': HSALGNN(
            5, 7, 64, 2, timeline=True, time_gaps=True, residual=True, sequels=False
        ),
    }
    return {
        name: {key: list(x.shape) for key, x in module.state_dict().items()}
        for name, module in modules.items()
    }


def hsal(command):
    """Runs the command, and returns what it printed."""
    with redirect_stdout(io.StringIO()) as out:
        assert main(command.split()) == 0
    return out.getvalue()


def command_lists(folder, update):
    """What `hsal recommend` prints, and the model, on a copy of `folder`."""
    cases = {'users': '--user 1 2 3 -k 4', 'among': '--user 4 --among stock.csv'}
    with TemporaryDirectory() as copy, chdir(copy):
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        if update:
            hsal('update library.hsal today.csv --items books_today.csv')
            cases['new'] = '--user 99 -k 4'
            cases['history'] = '--history 100 101 -k 4 --at 2024-03-01'
        lists = {}
        for name, options in cases.items():
            text = hsal(f'recommend library.hsal {options} --min-support 1')
            lists[name] = pd.read_csv(io.StringIO(text), dtype={'user': str})
        return stack(lists), Recommender.load('library.hsal')
