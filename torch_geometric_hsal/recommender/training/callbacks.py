"""The Lightning callbacks of a training: divergence, checkpoints and progress."""

import hashlib
import math
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback, TQDMProgressBar
from lightning.pytorch.callbacks.progress.tqdm_progress import Tqdm
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor

from ..._atomic import check_writable, replacing
from ...events.hold_out import Examples
from ..network import Network
from .outcome import DivergedError

#: The loss is checked once in this many batches, as reading it waits for the GPU.
CHECK_EVERY = 100
#: A mean loss of this many times the untrained model's counts as divergence.
MAX_LOSS_RATIO = 20

#: A checkpoint's key for the hash of its run.
_RUN = 'hsal_run'
#: The arguments of the `Trainer` that change which steps are taken.
_STEP_ARGUMENTS = {'accumulate_grad_batches', 'limit_train_batches', 'max_steps'}


class StopOnDivergence(Callback):
    """Raises `DivergedError` for weights that are not finite, or an exploding loss."""

    def __init__(self) -> None:
        self.first_loss: float | None = None
        self.losses: list[Tensor] = []

    def state_dict(self) -> dict[str, Any]:
        return {'first_loss': self.first_loss}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.first_loss = state_dict['first_loss']

    def on_train_batch_end(
        self, trainer: Trainer, task: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.losses.append(outputs['loss'] * trainer.accumulate_grad_batches)
        if len(self.losses) == CHECK_EVERY and not self._check_losses(trainer, task):
            self._check_weights(task)

    def on_train_epoch_end(self, trainer: Trainer, task: Any) -> None:
        self._check_weights(task)
        if self.losses:
            self._check_losses(trainer, task)

    def _check_weights(self, task: Any) -> None:
        if not task.network.is_finite():
            raise DivergedError(task.network.settings, 'its weights are not finite')

    def _check_losses(self, trainer: Trainer, task: Any) -> bool:
        """Raises if the recent losses have exploded; returns whether they are finite.

        One that is not finite is no error: with float16, such a step is skipped.
        """
        losses, self.losses = torch.stack(self.losses).float(), []
        # Averaged over the processes, so that all of them raise or none.
        losses = trainer.strategy.reduce(losses, reduce_op='sum') / trainer.world_size
        if self.first_loss is None:
            self.first_loss = float(losses[0])
        # A warm start's first loss is low, so that of random guessing is the floor.
        guessing = math.log(1 + len(task.network.table))
        mean = float(losses.mean())
        if MAX_LOSS_RATIO * max(guessing, self.first_loss) < mean < math.inf:
            symptom = f'its loss rose from {self.first_loss:.3g} to {mean:.3g}'
            raise DivergedError(task.network.settings, symptom)
        return math.isfinite(mean)


class Checkpoint(Callback):
    """Saves the training's state to one file after each epoch.

    A file is resumed from only if it is of the same run, by a hash of the settings, the
    sources, the initial weights, the events, the targets and `_STEP_ARGUMENTS`.
    """

    def __init__(
        self,
        path: Path,
        network: Network,
        stages: Iterable[Examples],
        trainer_args: dict[str, Any],
    ) -> None:
        check_writable(path)
        arrays = [x.numpy() for x in network.state_dict().values()]
        for store, targets in stages:
            arrays += [*store.columns.values(), *store.catalogue]
            arrays += store.content.values()
            arrays += [x.numpy() for x in targets.tensors().values()]
        digest = hashlib.sha256(repr((network.settings, network.sources)).encode())
        for name in sorted(trainer_args.keys() & _STEP_ARGUMENTS):
            digest.update(repr((name, trainer_args[name])).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        self.path, self.run, self.io = path, digest.hexdigest(), _SafeIO()
        self.is_own = False

    def can_resume(self) -> bool:
        """Whether the file is of this run. Raises for a file that is no checkpoint."""
        if not self.path.exists() or self.path.stat().st_size == 0:
            return False
        try:
            run = self.io.load_checkpoint(self.path)[_RUN]
        except PermissionError:
            raise
        except Exception as error:  # Which error torch raises depends on the bytes.
            raise ValueError(
                f'{self.path} is damaged or is no checkpoint: remove it, or name '
                f'another path'
            ) from error
        if run != self.run:
            warnings.warn(
                f'{self.path} is the checkpoint of another log or of other settings, '
                f'so training starts afresh',
                stacklevel=6,
            )
        self.is_own = run == self.run
        return self.is_own

    def on_save_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint[_RUN] = self.run

    def on_train_epoch_end(self, trainer: Trainer, task: Any) -> None:
        task.on_train_epoch_end()  # Lightning calls it only after this hook.
        trainer.save_checkpoint(self.path, weights_only=False)
        self.is_own = True

    def on_exception(self, trainer: Trainer, task: Any, error: BaseException) -> None:
        # Resumed, it would only diverge again.
        if isinstance(error, DivergedError) and self.is_own and trainer.is_global_zero:
            self.path.unlink(missing_ok=True)


class _SafeIO(TorchCheckpointIO):
    """Writes atomically and privately, and loads without running code.

    Lightning's own class may copy the file in from another disk, and unpickles it all.
    """

    def save_checkpoint(self, checkpoint: Any, path: Any, *_: Any, **__: Any) -> None:
        # `hsal forget` removes checkpoints, even one that is being written.
        with suppress(FileNotFoundError), replacing(Path(path), private=True) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                # After a failed write, torch fails again as it closes its archive.
                raise error.__context__ or error from None

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return torch.load(path, map_location='cpu', weights_only=True)


class ProgressBar(TQDMProgressBar):
    """Lightning's bar, on standard error and without one for validation."""

    def __init__(self) -> None:
        super().__init__(refresh_rate=10)  # Reading the loss waits for the GPU.

    def get_metrics(self, trainer: Trainer, task: LightningModule) -> dict[str, Any]:
        loss = trainer.callback_metrics.get('loss', math.nan)
        return {'loss': float(loss), **super().get_metrics(trainer, task)}

    def init_train_tqdm(self) -> Tqdm:
        return _ThrottledBar(
            disable=self.is_disabled,
            file=sys.stderr,
            dynamic_ncols=True,
            mininterval=0.2 if sys.stderr.isatty() else 30,
        )

    def init_validation_tqdm(self) -> Tqdm:
        return Tqdm(disable=True)


class _ThrottledBar(Tqdm):
    """Keeps to `mininterval`. Lightning draws twice a step, which floods a log file."""

    _drawn = -math.inf

    def refresh(self, *args: Any, **kwargs: Any) -> None:
        if self.n > 0 and time.monotonic() - self._drawn >= self.mininterval:
            self._drawn = time.monotonic()
            super().refresh(*args, **kwargs)
