"""Trains and tests one model, on one thread, and describes the run as a row."""

import hashlib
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
from torch_geometric_hsal.data import Split, Stage
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.evaluation.baselines import BASELINES
from torch_geometric_hsal.evaluation.pctm import tune_pctm
from torch_geometric_hsal.evaluation.protocol import (
    Score,
    rank_targets,
    tabulate,
    without_repeats,
)
from torch_geometric_hsal.recommender.settings import PRESETS

from . import lightgcn
from .plan import FAMILY_SETS, GAMES, LONG_SECONDS, SHUFFLED
from .rows import K, Row, encode_ranks

SPLITTERS = {'leave_one_out': leave_one_out, 'time_split': time_split}
#: Other libraries' models stop once this share of their budget has passed with no gain.
PATIENCE = 0.25


def run(key: Row, folder: Path, checkpoints: Path | None = None) -> Row:
    """Carries out the run that `Arm.key` describes, with real data from `folder`.

    A run of hours keeps its last epoch in the folder `checkpoints`, and resumes there.
    """
    torch.set_num_threads(1)
    torch.manual_seed(key['seed'])
    start = time.perf_counter()
    if key['generator'] is None:
        name, shuffled, _ = key['data'].partition(SHUFFLED)
        data = load(folder, name, key['content'], bool(shuffled))
    else:
        data = SyntheticSeries(**key['generator'], seed=key['seed'])[0]
    split = SPLITTERS[key['split']](data)
    checkpoint = None
    if checkpoints and key['settings'].get('max_time') == LONG_SECONDS:
        checkpoints.mkdir(exist_ok=True)
        checkpoint = checkpoints / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    score, training = _train(key, split, checkpoint)

    val, test = without_repeats(split.val), without_repeats(split.test)
    ranks = {'test': rank_targets(score, test)}
    metrics = tabulate(ranks, test, split.train, [K], exclude_seen=True)
    if key['split'] == 'time_split':
        metrics |= _among_new(score, test, split.train)
    if key['generator'] is not None or key['data'] in (*FAMILY_SETS, GAMES):
        for name, stage, negatives in [('sampled', test, 100), ('val', val, None)]:
            ranks[name] = rank_targets(score, stage, num_negatives=negatives)
            metrics |= tabulate({name: ranks[name]}, stage, split.train, [K], True)
    return key | {
        'hardware': hardware(),
        # A resumed training began before this process.
        'seconds': round(max(time.perf_counter() - start, training['seconds']), 1),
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


def _among_new(score: Score, test: Stage, train: Stage) -> Row:
    """The metrics of the targets with no event before the split, among such items."""
    is_old = torch.from_numpy(store_of(test.data).index.item_ptr).diff() > 0
    new = Stage(test.data, test.targets[~is_old[test.targets.item]])
    rank = rank_targets(lambda *x: score(*x).masked_fill(is_old, -torch.inf), new)
    return tabulate({'among_new': rank}, new, train, [K], exclude_seen=True)


def _train(key: Row, split: Split, checkpoint: Path | None) -> tuple[Score, Row]:
    model, settings, budget = key['model'], key['settings'], key['budget']
    if model in BASELINES or model.startswith('pctm'):
        score = (
            BASELINES.get(model) or tune_pctm(without_repeats(split.val), True)[model]
        )
        return score, {'seconds': 0, 'stopped_by': 'end'}
    if model in PRESETS:
        return _train_ours(key, split, checkpoint)
    interval = budget / key['validations']
    if model == 'LightGCN':
        checkpoints = lightgcn.checkpoints(split, interval, **settings)
    else:
        job = key | {'threads': 1, 'interval': interval}
        checkpoints = rectools_checkpoints(job, split)
    return train_to_best(checkpoints, split, budget, budget * PATIENCE)


def _train_ours(key: Row, split: Split, checkpoint: Path | None) -> tuple[Score, Row]:
    rec = Recommender(key['model'], progress=False, seed=key['seed'], **key['settings'])
    start = time.process_time()
    training = rec.fit_split(split, checkpoint=checkpoint, accelerator='cpu').training
    # This process may have had only the end of a run that can resume.
    cpu = {} if checkpoint else {'cpu_seconds': round(time.process_time() - start, 1)}
    settings = rec.network.settings
    # The paper's model has no natural end: its epochs are a budget too.
    ran_out = training.epochs >= settings.max_epochs
    stopped_by = 'plateau'
    if ran_out and settings.schedule == 'one_cycle':
        stopped_by = 'end'
    elif ran_out or training.seconds >= (settings.max_time or torch.inf):
        stopped_by = 'budget'
    return rec.score, asdict(training) | cpu | {'stopped_by': stopped_by}
