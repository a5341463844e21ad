import hashlib
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback
from lightning.pytorch.plugins.io import TorchCheckpointIO

from ..._atomic import check_writable, replacing
from ...events.hold_out import Examples
from ..network import Network
from .divergence import DivergedError

_RUN = 'hsal_run'
_OF_STEPS = {'accumulate_grad_batches', 'limit_train_batches', 'max_steps'}


class Checkpoint(Callback):
    """Keeps one run's state in one file, from the end of an epoch to the next.

    A run is told by its settings and sources, its first weights, its graphs, its
    targets and the arguments of the `Trainer` that decide its steps.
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
        for name in sorted(trainer_args.keys() & _OF_STEPS):
            digest.update(repr((name, trainer_args[name])).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        self.path, self.run, self.io = path, digest.hexdigest(), _SafeIO()
        self.is_own = False

    def can_resume(self) -> bool:
        """Whether the file is of this run. Other files than checkpoints are refused."""
        if not self.path.exists() or self.path.stat().st_size == 0:
            return False
        try:
            run = self.io.load_checkpoint(self.path)[_RUN]
        except PermissionError:
            raise
        except Exception as error:  # torch raises all sorts, by how the file begins.
            raise ValueError(
                f'{self.path} is damaged or is no checkpoint: remove it, or name '
                f'another path'
            ) from error
        if run != self.run:
            warnings.warn(
                f'{self.path} is the checkpoint of another log or of other settings, '
                f'so training starts afresh',
                stacklevel=5,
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
    """Lightning's own may copy a file in from another disk, and unpickle it whole."""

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
