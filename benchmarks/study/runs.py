"""Trains and tests one model, on one thread, and describes the run as a row."""

import time
from dataclasses import asdict
from pathlib import Path

import torch
from real_data import hardware, load, peak_gigabytes
from rivals import rectools_checkpoints, train_to_best
from torch_geometric.data import HeteroData

from torch_geometric_hsal import (
    Recommender,
    SyntheticSeries,
    leave_one_out,
    time_split,
)
from torch_geometric_hsal.data import Split
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.evaluation.baselines import BASELINES
from torch_geometric_hsal.evaluation.protocol import (
    Score,
    rank_targets,
    tabulate,
    without_repeats,
)
from torch_geometric_hsal.recommender.settings import PRESETS

from . import lightgcn
from .rows import K, Row, encode_ranks

SPLITTERS = {'leave_one_out': leave_one_out, 'time_split': time_split}
#: Other libraries' models stop once this share of their budget has passed with no gain.
PATIENCE = 0.25


def run(key: Row, folder: Path) -> Row:
    """Carries out the run that `Arm.key` describes, with real data from `folder`."""
    torch.set_num_threads(1)
    torch.manual_seed(key['seed'])
    start = time.perf_counter()
    if key['generator'] is None:
        data = load(folder, key['data'])
    else:
        data = SyntheticSeries(**key['generator'], seed=key['seed'])[0]
    split = SPLITTERS[key['split']](data)
    score, training = _train(key, split)

    val, test = without_repeats(split.val), without_repeats(split.test)
    ranks = {
        'test': rank_targets(score, test),
        'sampled': rank_targets(score, test, num_negatives=100),
    }
    metrics = tabulate(ranks, test, split.train, [K], exclude_seen=True)
    ranks['val'] = rank_targets(score, val)
    metrics |= tabulate({'val': ranks['val']}, val, split.train, [K], exclude_seen=True)
    return key | {
        'hardware': hardware(),
        'seconds': round(time.perf_counter() - start, 1),
        'peak_gb': round(peak_gigabytes(), 2),
        'stay_share': stay_share(data),
        'training': training,
        'metrics': metrics,
        'ranks': {name: encode_ranks(rank) for name, rank in ranks.items()},
    }


def stay_share(data: HeteroData) -> float:
    """The share of steps, from a user's event to their next, that stay in a series."""
    store = store_of(data)
    user, series = store.index.user, store.catalogue.series[store.index.item]
    stays = (series[1:] == series[:-1]) & (series[1:] >= 0)
    return float(stays[user[1:] == user[:-1]].mean())


def _train(key: Row, split: Split) -> tuple[Score, Row]:
    model, settings, budget = key['model'], key['settings'], key['budget']
    if model in BASELINES:
        return BASELINES[model], {'seconds': 0, 'stopped_by': 'end'}
    if model in PRESETS:
        return _train_ours(key, split)
    interval = budget / key['validations']
    if model == 'LightGCN':
        checkpoints = lightgcn.checkpoints(split, interval, **settings)
    else:
        job = key | {'threads': 1, 'interval': interval}
        checkpoints = rectools_checkpoints(job, split)
    return train_to_best(checkpoints, split, budget, budget * PATIENCE)


def _train_ours(key: Row, split: Split) -> tuple[Score, Row]:
    rec = Recommender(key['model'], progress=False, seed=key['seed'], **key['settings'])
    training = rec.fit_split(split, accelerator='cpu').training
    settings = rec.network.settings
    # The paper's model has no natural end: its epochs are a budget too.
    ran_out = training.epochs >= settings.max_epochs
    stopped_by = 'plateau'
    if ran_out and settings.schedule == 'one_cycle':
        stopped_by = 'end'
    elif ran_out or training.seconds >= (settings.max_time or torch.inf):
        stopped_by = 'budget'
    return rec.score, asdict(training) | {'stopped_by': stopped_by}
