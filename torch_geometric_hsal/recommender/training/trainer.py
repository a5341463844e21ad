import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ...events.hold_out import Examples
from ...loader.run_batches import count_batches
from ..network import Network
from .arguments import as_list, check_arguments, check_precision, loop_args
from .checkpoint import Checkpoint
from .clusters import in_cluster
from .devices import check_strategy, device_args
from .task import Task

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
    stage: Examples,
    val: Examples,
    progress: bool,
    checkpoint: Path | None = None,
    num_workers: int | None = None,
    **trainer_args: Any,
) -> tuple[Training, bool]:
    """Trains the network, and leaves it on the CPU with its best weights.

    The checkpoint is left in place, with the end of the training in it.

    Returns:
        How it went, and whether this process is the first of those that took part.
    """
    settings = network.settings
    check_arguments(trainer_args, settings)
    args = device_args(trainer_args)
    if len(stage.targets) == 0:
        warnings.warn(
            'No user has two events, so there is nothing to learn', stacklevel=4
        )
        with _quiet_lightning(), in_cluster({'logger': False} | args) as args:
            return Training(), Trainer(**args).is_global_zero
    val = _sample_for_validation(val, network)
    task = Task(network, stage, val, num_workers)

    epoch_steps = count_batches(len(stage.targets), settings.batch_size or 1)
    args = loop_args(args, settings, epoch_steps, len(val.targets) > 0, progress)
    resume_from = None
    if checkpoint is not None:
        saver = Checkpoint(checkpoint, network, (stage, val), trainer_args)
        args['callbacks'].append(saver)
        args['plugins'] = [*as_list(args.get('plugins')), saver.io]
        resume_from = checkpoint if saver.can_resume() else None
    with _quiet_lightning(), _honest_exits(), closing(task), in_cluster(args) as args:
        trainer = Trainer(**args)
        check_strategy(trainer.strategy)
        check_precision(trainer)
        device = trainer.strategy.root_device
        cards = [device] if device.type == 'cuda' else []  # `Task` seeds it.
        with _tables_apart(network, trainer), torch.random.fork_rng(devices=cards):
            trainer.fit(task, ckpt_path=resume_from)
    if task.best_weights is not None:
        network.load_state_dict(task.best_weights)
    network.reset_untaken(stage.store)
    network.zero_grad()
    seconds, epochs = task.elapsed(), task.num_batches / epoch_steps
    speed = epochs * len(stage.targets) / max(seconds - task.validating, 1e-9)
    return Training(seconds, epochs, speed, task.curve), trainer.is_global_zero


def _sample_for_validation(val: Examples, network: Network) -> Examples:
    affordable = VALIDATION_SCORES // len(network.table)
    size = min(max(affordable, MIN_VALIDATION_TARGETS), MAX_VALIDATION_TARGETS)
    # With its own generator, the held-out events have no say in how training goes.
    generator = torch.Generator().manual_seed(network.settings.seed)
    order = torch.randperm(len(val.targets), generator=generator)
    return Examples(val.store, val.targets[order[:size]])


@contextmanager
def _tables_apart(network: Network, trainer: Trainer) -> Iterator[None]:
    """Keeps words, and tables updated row by row, from autograd and so from DDP."""
    encoder = network.encoder
    for table in (encoder.user_embedding, encoder.item_embedding):
        if table is not None:
            table.requires_grad_(not network.settings.row_wise)
    if network.words is not None:
        network.words.requires_grad_(False)
    # The head makes the table's gradient dense. The encoder's rows are added to that,
    # except under DDP, which would then expect a sparse sum.
    strategy = trainer.strategy
    is_alone = isinstance(strategy, SingleDeviceStrategy)
    is_on_cpu = strategy.root_device.type == 'cpu'
    encoder.item_embedding.sparse = network.head is not None and is_alone and is_on_cpu
    try:
        yield
    finally:
        encoder.item_embedding.sparse = False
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
