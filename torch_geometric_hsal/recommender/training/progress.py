import math
import sys
import time
from typing import Any

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.callbacks.progress.tqdm_progress import Tqdm


class ProgressBar(TQDMProgressBar):
    """Lightning's bar, on standard error and without one for validation."""

    def __init__(self) -> None:
        super().__init__(refresh_rate=10)  # Reading the loss makes a GPU finish first.

    def get_metrics(self, trainer: Trainer, task: LightningModule) -> dict[str, Any]:
        loss = trainer.callback_metrics.get('loss', math.nan)
        return {'loss': float(loss), **super().get_metrics(trainer, task)}

    def init_train_tqdm(self) -> Tqdm:
        return _CalmBar(
            disable=self.is_disabled,
            file=sys.stderr,
            dynamic_ncols=True,
            mininterval=0.2 if sys.stderr.isatty() else 30,
        )

    def init_validation_tqdm(self) -> Tqdm:
        return Tqdm(disable=True)


class _CalmBar(Tqdm):
    """Keeps to `mininterval`. Lightning draws twice a step, which floods a log file."""

    _drawn = -math.inf

    def refresh(self, *args: Any, **kwargs: Any) -> None:
        if self.n > 0 and time.monotonic() - self._drawn >= self.mininterval:
            self._drawn = time.monotonic()
            super().refresh(*args, **kwargs)
