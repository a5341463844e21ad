import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Callback, EarlyStopping
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ...data import Stage
from ...loader.run_batches import count_batches
from ..network import Network
from .checkpoint import Checkpoint
from .devices import device_args
from .progress import ProgressBar
from .task import METRIC, Task

#: A validation takes as many users as make this many scores, within these bounds.
VALIDATION_SCORES = 500_000_000
MIN_VALIDATION_TARGETS, MAX_VALIDATION_TARGETS = 1_000, 10_000


@dataclass
class Training:
    """How a training went.

    Attributes:
        seconds: Its duration, with validation.
        epochs: The passes over the targets; a fraction if time ran out.
        targets_per_second: With sampling, and without validation.
        curve: For each validation, the seconds trained before it, and its NDCG@10.
    """

    seconds: float = 0.0
    epochs: float = 0.0
    targets_per_second: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)


def train(
    network: Network,
    stage: Stage,
    val: Stage,
    progress: bool,
    checkpoint: Path | None = None,
    num_workers: int | None = None,
    **trainer_args: Any,
) -> tuple[Training, bool]:
    """Trains the network, and leaves it on the CPU with its best weights.

    Returns:
        How it went, and whether this process is the first of those that took part.
    """
    settings = network.settings
    if name := next((x for x in ('max_epochs', 'max_time') if x in trainer_args), None):
        raise ValueError(
            f'{name!r} shapes the learning rate too: give it as Recommender({name}=...)'
        )
    if len(stage.targets) == 0:
        warnings.warn(
            'No user has two events, so there is nothing to learn', stacklevel=4
        )
        trainer_args.setdefault('logger', False)
        with _quiet_lightning():
            trainer = Trainer(**device_args(trainer_args))
        return Training(), trainer.is_global_zero
    val = _sample_for_validation(val, network)
    task = Task(network, stage, val, num_workers)

    epoch_steps = count_batches(len(stage.targets), settings.batch_size or 1)
    checks = min(settings.validations_per_epoch, epoch_steps)
    callbacks: list[Callback] = [*trainer_args.pop('callbacks', [])]
    if progress:
        callbacks.append(ProgressBar())
    if len(val.targets) > 0:
        callbacks.append(
            EarlyStopping(METRIC, patience=settings.patience * checks, mode='max')
        )
    limit = settings.max_time
    defaults: dict[str, Any] = {
        'max_epochs': settings.max_epochs,
        'max_time': None if limit is None else timedelta(seconds=limit),
        'val_check_interval': epoch_steps // checks,
        'limit_val_batches': int(len(val.targets) > 0),
        'num_sanity_val_steps': 0,
        'logger': False,
        'enable_checkpointing': False,
        'enable_model_summary': False,
        'enable_progress_bar': progress,
    }
    resume_from = None
    if checkpoint is not None:
        saver = Checkpoint(checkpoint, network, stage)
        callbacks.append(saver)
        plugins = trainer_args.get('plugins') or []
        plugins = plugins if isinstance(plugins, list) else [plugins]
        trainer_args['plugins'] = [*plugins, saver.io]
        resume_from = checkpoint if saver.can_resume() else None
    with _quiet_lightning(), _honest_exits():
        trainer = Trainer(callbacks=callbacks, **defaults | device_args(trainer_args))
        device = trainer.strategy.root_device
        cards = [device] if device.type == 'cuda' else []  # `Task` seeds it.
        with _tables_apart(network), torch.random.fork_rng(devices=cards):
            trainer.fit(task, ckpt_path=resume_from)
    if checkpoint is not None and trainer.is_global_zero:
        checkpoint.unlink(missing_ok=True)
    if task.best_weights is not None:
        network.load_state_dict(task.best_weights)
    network.zero_grad()
    seconds, epochs = task.elapsed(), task.num_batches / epoch_steps
    speed = epochs * len(stage.targets) / max(seconds - task.validating, 1e-9)
    return Training(seconds, epochs, speed, task.curve), trainer.is_global_zero


def _sample_for_validation(val: Stage, network: Network) -> Stage:
    affordable = VALIDATION_SCORES // len(network.table)
    size = min(max(affordable, MIN_VALIDATION_TARGETS), MAX_VALIDATION_TARGETS)
    # With its own generator, the held-out events have no say in how training goes.
    generator = torch.Generator().manual_seed(network.settings.seed)
    order = torch.randperm(len(val.targets), generator=generator)
    return Stage(val.data, val.targets[order[:size]])


@contextmanager
def _tables_apart(network: Network) -> Iterator[None]:
    """Keeps tables that are updated row by row from autograd, and so from DDP."""
    encoder = network.encoder
    for table in (encoder.user_embedding, encoder.item_embedding):
        if table is not None:
            table.requires_grad_(not network.settings.row_wise)
    try:
        yield
    finally:
        network.requires_grad_()


@contextmanager
def _honest_exits() -> Iterator[None]:
    """Lightning answers Ctrl-C by leaving Python, and SIGTERM with the status 0."""
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as leaving:
        if not isinstance(leaving.__context__, KeyboardInterrupt):
            raise
        # Interrupted early enough, Lightning leaves Ctrl-C switched off.
        signal.signal(signal.SIGINT, on_ctrl_c)
        raise leaving.__context__ from None


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hides Lightning's advice, which is meant for whoever wrote the training loop."""
    loggers = [logging.getLogger(f'lightning.{name}') for name in ('pytorch', 'fabric')]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', module='lightning')
            yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)
