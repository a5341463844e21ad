"""Trains other libraries' models to their best validation, and scores with them.

Such a model is an iterator of checkpoints: its progress, and vectors whose inner
products rank the items. No clock runs while a checkpoint is being validated.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData

from torch_geometric_hsal import Targets, evaluate
from torch_geometric_hsal.data import Split
from torch_geometric_hsal.evaluation.protocol import Score

Row = dict[str, Any]
#: `item` and `item_vector`, and `<stage>_user` and `<stage>_query` for both stages.
Vectors = dict[str, np.ndarray]
Checkpoints = Generator[tuple[Row, Vectors], None, None]

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE.parent / '.venv-peers'

# RecTools' defaults suit a GPU; these are sized for minutes on a CPU. Sessions of 128
# hold 97% of goodbooks' training events. Each learning rate is the better of 0.003 and
# 0.01 on its validation, after 20 seconds.
_COMMON = {
    'n_factors': 64,
    'n_blocks': 2,
    'n_heads': 2,
    'dropout_rate': 0.2,
    'session_max_len': 128,
    'batch_size': 16,
}
TRANSFORMERS = {
    'SASRec': _COMMON
    | {
        'lr': 0.003,
        'pos_encoding_kwargs': {'use_scale_factor': True},  # as in its paper
    },
    'HSTU': _COMMON
    | {
        'lr': 0.01,
        'relative_time_attention': False,  # goodbooks has an order, but no times
        'lightning_module_kwargs': {'logits_t': 0.05},  # its logits are cosines
    },
}
# Keeps glibc from unmapping the logits after each batch, which halves the peers' speed.
ALLOCATOR = {'MALLOC_MMAP_MAX_': '0', 'MALLOC_TRIM_THRESHOLD_': str(2**33)}


def rectools_python() -> Path:
    """Returns RecTools' own interpreter, after installing whatever it lacks."""
    python = ENVIRONMENT / 'bin' / 'python'
    if not any(ENVIRONMENT.glob('lib/*/site-packages/rectools')):
        subprocess.run([sys.executable, '-m', 'venv', ENVIRONMENT], check=True)
        install = [str(python), '-m', 'pip', 'install', '--quiet']
        release = version('torch').partition('+')[0]
        subprocess.run([*install, f'torch=={release}'], check=True)
        subprocess.run([*install, '-r', HERE / 'peers-requirements.txt'], check=True)
    return python


def history(data: HeteroData) -> np.ndarray:
    """A row of users and a row of items, oldest first."""
    events = data['user', 'interacts', 'item']
    return events.edge_index[:, events.ordinal.argsort()].numpy()


def rectools_checkpoints(job: Row, split: Split) -> Checkpoints:
    """Runs ``peer_worker.py``, which trains only while a checkpoint is awaited."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / 'job.json').write_text(json.dumps(job))
        stages = {name: history(stage.data) for name, stage in split._asdict().items()}
        np.savez(folder / 'histories.npz', **stages)
        with subprocess.Popen(
            [rectools_python(), '-W', 'ignore', HERE / 'peer_worker.py', folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ALLOCATOR | {'OMP_NUM_THREADS': str(job['threads'])},
            text=True,
        ) as worker:
            for line in worker.stdout or ():
                yield json.loads(line), dict(np.load(folder / 'vectors.npz'))
                print(file=worker.stdin, flush=True)
    if worker.returncode:
        raise RuntimeError(f'{job["model"]} stopped with status {worker.returncode}')


def scorer(vectors: Vectors, split: Split) -> Score:
    """Scores by a checkpoint. Items that it never trained on count as misses."""
    tensors = {name: torch.from_numpy(array) for name, array in vectors.items()}

    def score(data: HeteroData, targets: Targets) -> torch.Tensor:
        stage = 'test' if data is split.test.data else 'val'
        row = torch.full((data['user'].num_nodes,), -1)
        row[tensors[f'{stage}_user']] = torch.arange(len(tensors[f'{stage}_user']))
        row = row[targets.user]
        scores = torch.full((len(targets), data['item'].num_nodes), -torch.inf)
        query = tensors[f'{stage}_query'][row]
        scores[:, tensors['item']] = query @ tensors['item_vector'].T
        return scores.masked_fill_((row < 0).view(-1, 1), -torch.inf)

    return score


def train_to_best(
    checkpoints: Checkpoints, split: Split, budget: float, patience: float
) -> tuple[Score, Row]:
    """The checkpoint that validates best, and how training went.

    Training ends after `budget` seconds, or `patience` seconds without a gain.
    """
    curve, top, stopped_by = [], -1.0, 'end'
    with closing(checkpoints):
        for progress, vectors in checkpoints:
            score, seconds = scorer(vectors, split), round(progress['seconds'], 2)
            results = evaluate(score, split, stage='val', ks=[10], baselines=False)
            ndcg = results['hsal']['all']['ndcg@10']
            curve.append([seconds, round(ndcg, 5)])
            if ndcg > top:
                best, top, best_at = score, ndcg, seconds
            if seconds - best_at >= patience or seconds >= budget:
                stopped_by = 'plateau' if seconds - best_at >= patience else 'budget'
                break
    return best, progress | {'curve': curve, 'stopped_by': stopped_by}
