import copy
import logging
import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Callback, EarlyStopping
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader
from torch_geometric.data import HeteroData

from ..data import Stage
from ..evaluation import rank_targets
from ..evaluation.metrics import gains
from .allocator import keep_freed_memory
from .checkpoint import Checkpoint
from .network import Network
from .optimization import make_optimizer, rate_factor
from .progress import ProgressBar
from .scorer import Scorer

MAX_VALIDATION_TARGETS = 10_000
METRIC = 'val_ndcg@10'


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
    **trainer_args: Any,
) -> Training:
    """Trains the network, and leaves it with the weights that validated best."""
    settings = network.settings
    if len(stage.targets) == 0:
        warnings.warn(
            'No user has two events, so there is nothing to learn', stacklevel=4
        )
        return Training()
    loader = Scorer(network, stage.data).loader(stage.targets)
    # With its own generator, the held-out events have no say in how training goes.
    generator = torch.Generator().manual_seed(int(settings.seed))
    order = torch.randperm(len(val.targets), generator=generator)
    val = Stage(val.data, val.targets[order[:MAX_VALIDATION_TARGETS]])
    task = _Task(network, val, num_steps=len(loader) * (settings.max_epochs or 1))

    checks = min(settings.validations_per_epoch, len(loader))
    callbacks: list[Callback] = [*trainer_args.pop('callbacks', [])]
    if progress:
        callbacks.append(ProgressBar())
    if len(val.targets) > 0:
        callbacks.append(
            EarlyStopping(METRIC, patience=settings.patience * checks, mode='max')
        )
    limit = settings.max_time
    defaults: dict[str, Any] = {
        'accelerator': 'cpu',
        'devices': 1,  # With more, Lightning runs the caller's script again for each.
        'max_epochs': settings.max_epochs,
        'max_time': None if limit is None else timedelta(seconds=limit),
        'val_check_interval': len(loader) // checks,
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
    with _quiet_lightning(), _honest_exits(), keep_freed_memory():
        trainer = Trainer(callbacks=callbacks, **defaults | trainer_args)
        once: DataLoader = DataLoader(range(1))  # type: ignore[arg-type]
        trainer.fit(task, loader, once, ckpt_path=resume_from)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    if task.best_weights is not None:
        network.load_state_dict(task.best_weights)
    network.zero_grad()
    return Training(
        task.elapsed(),
        task.num_targets / len(stage.targets),
        task.num_targets / (task.elapsed() - task.validating),
        task.curve,
    )


class _Task(LightningModule):
    _TALLIES = ('num_targets', 'validating', 'validated_step', 'curve', 'best_weights')

    def __init__(self, network: Network, val: Stage, num_steps: int) -> None:
        super().__init__()
        self.network = network.train()
        self.val = val
        self.scorer = Scorer(network, val.data)
        self.num_steps = num_steps
        self.num_targets = 0
        self.resumed_after = 0.0
        self.validating = 0.0
        self.validated_step = 0
        self.curve: list[tuple[float, float]] = []
        self.best_weights: dict[str, Tensor] | None = None

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def on_train_start(self) -> None:
        self.started = time.monotonic() - self.resumed_after

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint['tallies'] = {name: getattr(self, name) for name in self._TALLIES}
        checkpoint |= {'seconds': self.elapsed(), 'random': torch.get_rng_state()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        for name in self._TALLIES:
            setattr(self, name, checkpoint['tallies'][name])
        self.resumed_after = checkpoint['seconds']
        torch.set_rng_state(checkpoint['random'])

    def training_step(self, batch: HeteroData) -> Tensor:
        self.num_targets += batch[self.network.encoder.schema.user].batch_size
        loss = self.network(batch)
        self.log('loss', loss, prog_bar=True, batch_size=1)
        return loss

    def validation_step(self, _: Tensor) -> None:
        self.log(METRIC, self._validate(), prog_bar=True, batch_size=1)

    def on_train_end(self) -> None:
        if len(self.val.targets) > 0 and self.validated_step < self.global_step:
            self._validate()

    def configure_optimizers(self) -> Any:
        optimizer = make_optimizer(self.network)
        scheduler = LambdaLR(optimizer, lambda step: self._rate(step))
        return [optimizer], [{'scheduler': scheduler, 'interval': 'step'}]

    def _rate(self, step: int) -> float:
        elapsed = self.elapsed() if step else 0.0
        return rate_factor(self.network.settings, step, self.num_steps, elapsed)

    def _validate(self) -> float:
        before = self.elapsed()
        exclude_seen = self.network.settings.exclude_seen
        rank = rank_targets(
            lambda _, targets: self.scorer(targets), self.val, exclude_seen
        )
        ndcg = float(gains(rank, 10)['ndcg'].mean())
        if all(ndcg >= earlier for _, earlier in self.curve):
            self.best_weights = copy.deepcopy(self.network.state_dict())
        self.curve.append((before - self.validating, ndcg))
        self.validating += self.elapsed() - before
        self.validated_step = self.global_step
        return ndcg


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
