"""Trains one RecTools model for ``rivals.py``, in the peers' own environment.

Its one argument is a folder that holds ``job.json`` and ``histories.npz``. At each
checkpoint it writes ``vectors.npz`` there, prints its progress as a line of JSON and
waits for a line of input, so that the clock stands still while it is being scored.
It stops at the end of its input.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import rectools
import torch
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import EASEModel, HSTUModel, SASRecModel
from rectools.models.rank import Distance

TRANSFORMERS = {'SASRec': SASRecModel, 'HSTU': HSTUModel}


def to_dataset(events: np.ndarray) -> Dataset:
    """Turns a row of users and a row of items, oldest first, into a data set."""
    user, item = events
    columns = {
        Columns.User: user,
        Columns.Item: item,
        Columns.Weight: 1.0,
        Columns.Datetime: pd.to_datetime(np.arange(len(user)), unit='s'),
    }
    return Dataset.construct(pd.DataFrame(columns))


def hand_over(folder: Path, vectors: dict[str, np.ndarray], **progress: Any) -> bool:
    """Returns, once the checkpoint is scored, whether another is wanted."""
    np.savez(folder / 'vectors.npz', **vectors)
    version = f'RecTools {rectools.__version__}, torch {torch.__version__}'
    print(json.dumps(progress | {'version': version}), flush=True)
    return bool(sys.stdin.readline())


class Checkpoints(pl.Callback):
    """Hands over the model's vectors after every ``interval`` seconds of training."""

    def __init__(self, folder: Path, interval: float) -> None:
        self.folder = folder
        self.interval = interval
        self.seconds = 0.0
        self.targets = 0

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        preparator = module.data_preparator
        histories = np.load(self.folder / 'histories.npz')
        self.ids = {'item': preparator.get_known_item_ids().astype(np.int64)}
        self.batches = {}
        for stage in ('val', 'test'):
            dataset = to_dataset(histories[stage])
            users = dataset.user_id_map.external_ids
            dataset = preparator.transform_dataset_u2i(dataset, users)
            self.ids[f'{stage}_user'] = dataset.user_id_map.external_ids
            self.batches[stage] = list(preparator.get_dataloader_recommend(dataset, 32))
        self.resumed = time.perf_counter()

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        self.targets += int(batch['y'].count_nonzero())  # 0 is padding
        elapsed = time.perf_counter() - self.resumed
        if self.seconds + elapsed < (self.seconds // self.interval + 1) * self.interval:
            return
        self.seconds += elapsed
        trainer.should_stop = not hand_over(
            self.folder,
            self.ids | self.vectors(module),
            seconds=self.seconds,
            targets=self.targets,
            epochs=round(trainer.global_step / trainer.num_training_batches, 2),
        )
        self.resumed = time.perf_counter()

    @torch.no_grad()
    def vectors(self, module: Any) -> dict[str, np.ndarray]:
        """Returns vectors whose inner products rank as ``recommend`` does."""
        model = module.torch_model.eval()
        items = model.item_model.get_all_embeddings()
        vectors = {
            f'{stage}_query': torch.cat(
                [model.encode_sessions(batch, items)[:, -1] for batch in batches]
            )
            for stage, batches in self.batches.items()
        }
        model.train()
        if model.similarity_module.distance == Distance.COSINE:
            items = torch.nn.functional.normalize(items)
        vectors['item_vector'] = items[module.data_preparator.n_item_extra_tokens :]
        return {name: vector.numpy() for name, vector in vectors.items()}


def make_trainer(folder: str, interval: float) -> pl.Trainer:
    return pl.Trainer(
        accelerator='cpu',
        max_epochs=-1,
        callbacks=[Checkpoints(Path(folder), interval)],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )


def fit_ease(folder: Path, regularizations: list[float]) -> None:
    """Hands over each variant in turn. A query marks the items of a history."""
    histories = np.load(folder / 'histories.npz')
    dataset = to_dataset(histories['train'])
    items = pd.Index(dataset.item_id_map.external_ids)
    vectors = {'item': items.to_numpy()}
    for stage in ('val', 'test'):
        user, item = histories[stage][:, np.isin(histories[stage][1], items)]
        users, row = np.unique(user, return_inverse=True)
        query = np.zeros((len(users), len(items)), np.float32)
        query[row, items.get_indexer(item)] = 1
        vectors |= {f'{stage}_user': users, f'{stage}_query': query}
    seconds = 0.0
    for regularization in regularizations:
        start = time.perf_counter()
        weight = EASEModel(regularization).fit(dataset).weight
        seconds += time.perf_counter() - start
        # RecTools ranks by the rows of `weight`, and EASE's paper by its columns.
        for side in (weight, weight.T):
            if not hand_over(folder, vectors | {'item_vector': side}, seconds=seconds):
                return


def main(folder: Path) -> None:
    job = json.loads((folder / 'job.json').read_text())
    torch.set_num_threads(job['threads'])
    pl.seed_everything(job['seed'], verbose=False)
    if job['model'] == 'EASE':
        return fit_ease(folder, **job['settings'])
    model = TRANSFORMERS[job['model']](
        **job['settings'],
        get_trainer_func=make_trainer,
        get_trainer_func_kwargs={'folder': str(folder), 'interval': job['interval']},
    )
    model.fit(to_dataset(np.load(folder / 'histories.npz')['train']))


if __name__ == '__main__':
    main(Path(sys.argv[1]))
