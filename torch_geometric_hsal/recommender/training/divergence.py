"""Ends a training whose numbers have run away, before anything is kept of it."""

import math
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Callback
from torch import Tensor

from ..settings import Settings

NOT_FINITE = "The model's weights are not finite, as after a training that diverged"

#: The batches between two looks at the loss, each of which makes a GPU finish first.
CHECK_EVERY = 100
#: A mean loss of this many times the untrained one means weights that rank at random.
MAX_LOSS_RATIO = 20


class DivergedError(ValueError):
    def __init__(self, settings: Settings, symptom: str) -> None:
        super().__init__(
            f"Training diverged, as {symptom}: lower 'lr', which is {settings.lr:g}, "
            f"or 'weight_decay', which is {settings.weight_decay:g}"
        )


class StopOnDivergence(Callback):
    """Raises `DivergedError` for weights that are not finite, or a loss that soars."""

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
        """Whether they are finite. With float16, a step may overflow and be skipped."""
        losses, self.losses = torch.stack(self.losses).float(), []
        # All processes must come to one verdict.
        losses = trainer.strategy.reduce(losses, reduce_op='sum') / trainer.world_size
        if self.first_loss is None:
            self.first_loss = float(losses[0])
        guessing = math.log(1 + len(task.network.table))  # A warm start begins lower.
        mean = float(losses.mean())
        if MAX_LOSS_RATIO * max(guessing, self.first_loss) < mean < math.inf:
            symptom = f'its loss rose from {self.first_loss:.3g} to {mean:.3g}'
            raise DivergedError(task.network.settings, symptom)
        return math.isfinite(mean)
