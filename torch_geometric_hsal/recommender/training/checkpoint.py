import hashlib
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback
from lightning.pytorch.plugins.io import TorchCheckpointIO

from ...data import Stage
from ...data.from_graph import store_of
from ..network import Network
from ..storage.atomic import check_writable, replacing

_RUN = 'hsal_run'


class Checkpoint(Callback):
    """Keeps one run's state in one file, from the end of an epoch to the next.

    A run is told by its settings and sources, its first weights and its graph.
    """

    def __init__(self, path: Path, network: Network, stage: Stage) -> None:
        check_writable(path)
        store = store_of(stage.data)
        weights = [x.numpy() for x in network.state_dict().values()]
        digest = hashlib.sha256(repr((network.settings, network.sources)).encode())
        for array in (*weights, *store.columns.values(), *store.catalogue):
            digest.update(array.tobytes())
        self.path, self.run, self.io = path, digest.hexdigest(), _SafeIO()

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
        return run == self.run

    def on_save_checkpoint(
        self, trainer: Trainer, task: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint[_RUN] = self.run

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        # After the last epoch there is nothing to resume.
        if not trainer.should_stop and trainer.current_epoch + 1 != trainer.max_epochs:
            trainer.save_checkpoint(self.path, weights_only=False)


class _SafeIO(TorchCheckpointIO):
    """Lightning's own may copy a file in from another disk, and unpickle it whole."""

    def save_checkpoint(self, checkpoint: Any, path: Any, *_: Any, **__: Any) -> None:
        with replacing(Path(path)) as file:
            torch.save(checkpoint, file)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return torch.load(path, map_location='cpu', weights_only=True)
