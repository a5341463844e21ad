"""Sets up Lightning's `Trainer` with the caller's arguments, and runs it."""

import logging
import math
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer, callbacks
from lightning.pytorch.callbacks import Callback, EarlyStopping
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ...events.hold_out import Examples
from ...loader.run_batches import count_batches
from ..network import Network
from ..settings import Settings
from .callbacks import Checkpoint, ProgressBar, StopOnDivergence
from .devices import as_list, check_strategy, device_args, in_cluster
from .outcome import Training
from .task import METRIC, Task, limited

#: The precisions whose weights have a dtype that kernels and model files support.
PRECISIONS = ('32-true', '64-true', 'bf16-mixed', '16-mixed')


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

    The checkpoint is left in place, with the final state in it.

    Returns:
        How it went, and whether this process has rank 0.
    """
    settings = network.settings
    _check_arguments(trainer_args, settings)
    args = device_args(trainer_args)
    if len(stage.targets) == 0:
        warnings.warn(
            'No user has two events, so there is nothing to learn', stacklevel=5
        )
        with _quiet_lightning(), in_cluster({'logger': False} | args) as args:
            return Training(), Trainer(**args).is_global_zero
    task = Task(network, stage, val, num_workers)

    epoch_steps = count_batches(len(stage.targets), settings.batch_size or 1)
    args = _loop_args(args, settings, epoch_steps, len(val.targets) > 0, progress)
    resume_from = None
    if checkpoint is not None:
        saver = Checkpoint(checkpoint, network, (stage, val), trainer_args)
        args['callbacks'].append(saver)
        args['plugins'] = [*as_list(args.get('plugins')), saver.io]
        resume_from = checkpoint if saver.can_resume() else None
    with _quiet_lightning(), _standard_exits(), in_cluster(args) as args:
        trainer = Trainer(**args)
        check_strategy(trainer.strategy)
        _check_precision(trainer)
        device = trainer.strategy.root_device
        cards = [device] if device.type == 'cuda' else []  # `Task` seeds it.
        with _table_gradients(network, trainer), torch.random.fork_rng(devices=cards):
            trainer.fit(task, ckpt_path=resume_from)
    if task.best_weights is not None:
        network.load_state_dict(task.best_weights)
    network.reset_untaken(stage.store)
    network.zero_grad()
    seconds, epochs = task.elapsed(), task.num_batches / epoch_steps
    speed = epochs * len(stage.targets) / max(seconds - task.val_seconds, 1e-9)
    return Training(seconds, epochs, speed, task.curve), trainer.is_global_zero


def _check_arguments(given: dict[str, Any], settings: Settings) -> None:
    """Refuses what would fail in the middle of a training, or would spoil it."""
    for name in given.keys() & {'max_epochs', 'max_time'}:
        raise ValueError(
            f'{name!r} shapes the learning rate too: give it as Recommender({name}=...)'
        )
    if given.get('barebones'):
        raise ValueError(
            'barebones=True hides the validation result that ends a training: leave '
            'it out, and give Recommender(progress=False)'
        )
    if given.get('overfit_batches'):
        raise ValueError(
            'overfit_batches would replace the order in which the loader takes the '
            'targets: give limit_train_batches, or a smaller log'
        )
    share = given.get('limit_val_batches')
    if isinstance(share, float) and 0 < share < 1:
        raise ValueError(
            f'limit_val_batches={share} cannot work, as a validation is one batch: '
            f'leave it out, or give 0'
        )
    kind = callbacks.GradientAccumulationScheduler
    if settings.schedule != 'constant' and _has(as_list(given.get('callbacks')), kind):
        raise ValueError(
            'GradientAccumulationScheduler changes the number of steps that the '
            'learning rate falls over: give accumulate_grad_batches, or '
            "Recommender(schedule='constant')"
        )


def _check_precision(trainer: Trainer) -> None:
    """Refuses a precision that cannot work, once Lightning has resolved its name."""
    if trainer.precision not in PRECISIONS:
        raise ValueError(
            f'precision={trainer.precision!r} would convert the weights, which need '
            f'32 bits at least: give one of {PRECISIONS}'
        )
    if trainer.gradient_clip_val and trainer.scaler is not None:
        raise ValueError(
            "gradient_clip_val cannot work with precision='16-mixed', as the optimizer "
            "gets scaled gradients: give precision='bf16-mixed'"
        )


def _loop_args(
    given: dict[str, Any],
    settings: Settings,
    num_batches: int,
    validates: bool,
    progress: bool,
) -> dict[str, Any]:
    """Adds the loop's defaults and callbacks to the caller's arguments."""
    num_batches = max(limited(num_batches, given.get('limit_train_batches')), 1)
    checks = min(settings.validations_per_epoch, num_batches)
    own = [*as_list(given.get('callbacks')), StopOnDivergence()]
    seconds = settings.max_time
    args = {
        'max_epochs': settings.max_epochs,
        'max_time': None if seconds is None else timedelta(seconds=seconds),
        'val_check_interval': num_batches // checks,
        'limit_val_batches': 1,
        'num_sanity_val_steps': 0,
        'logger': False,
        'enable_checkpointing': _has(own, callbacks.Checkpoint),
        'enable_model_summary': False,
        'enable_progress_bar': progress or _has(own, callbacks.ProgressBar),
    } | given
    if (
        progress
        and args['enable_progress_bar']
        and not _has(own, callbacks.ProgressBar)
    ):
        own.append(ProgressBar())
    if not validates:
        args['limit_val_batches'] = 0
    else:
        # `patience` counts epochs, and Lightning's counts validations.
        if isinstance(interval := given.get('val_check_interval'), int | float):
            checks = max(num_batches // max(limited(num_batches, interval), 1), 1)
        every = given.get('check_val_every_n_epoch') or 1
        patience = math.ceil(settings.patience * checks / every)
        stopping = EarlyStopping(
            METRIC, patience=patience, mode='max', check_on_train_epoch_end=False
        )
        if all(callback.state_key != stopping.state_key for callback in own):
            own.append(stopping)
    return args | {'callbacks': own}


def _has(own: list[Callback], kind: type) -> bool:
    return any(isinstance(callback, kind) for callback in own)


@contextmanager
def _table_gradients(network: Network, trainer: Trainer) -> Iterator[None]:
    """Hides the word vectors and row-wise tables from autograd, and so from DDP.

    Their gradients are set by `WordAdam` and by `Task.on_after_backward`.
    """
    encoder = network.encoder
    for table in (encoder.user_embedding, encoder.item_embedding):
        if table is not None:
            table.requires_grad_(not network.settings.row_wise)
    if network.words is not None:
        network.words.requires_grad_(False)
    # The head gives the table a dense gradient, and the encoder's is cheapest to add
    # as a sparse one. DDP would then expect the sum to be sparse too.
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
def _standard_exits() -> Iterator[None]:
    """Raises `KeyboardInterrupt` for Ctrl-C, and exits with 143 for SIGTERM.

    Lightning exits Python for the first, and exits with the status 0 for the second.
    """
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
