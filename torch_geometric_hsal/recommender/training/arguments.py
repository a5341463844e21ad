"""Fits the caller's arguments for Lightning's `Trainer` to ours, or refuses them."""

import math
from datetime import timedelta
from typing import Any

from lightning.pytorch import Trainer, callbacks
from lightning.pytorch.callbacks import Callback, EarlyStopping

from ..settings import Settings
from .divergence import StopOnDivergence
from .progress import ProgressBar
from .task import METRIC, limited

#: The precisions that leave the weights in a type that kernels and model files have.
PRECISIONS = ('32-true', '64-true', 'bf16-mixed', '16-mixed')


def as_list(value: Any) -> list[Any]:
    """Lightning's `callbacks` or `plugins`, which may be one, several or `None`."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def check_arguments(given: dict[str, Any], settings: Settings) -> None:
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


def check_precision(trainer: Trainer) -> None:
    """As `check_arguments`, for what Lightning has resolved from several spellings."""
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


def loop_args(
    given: dict[str, Any],
    settings: Settings,
    num_batches: int,
    validates: bool,
    progress: bool,
) -> dict[str, Any]:
    """The caller's arguments over ours, for an epoch of `num_batches` batches."""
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
