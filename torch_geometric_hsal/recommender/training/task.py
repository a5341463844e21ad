"""What one process does in each step and each validation of a training."""

import copy
import math
import time
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import pad
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader
from torch_geometric.data import HeteroData

from ...data import Targets
from ...evaluation.metrics import gains
from ...events.hold_out import Examples
from ..network import Network
from ..scorer import Scorer
from ..scores import ScoreOverflowError
from .loading import loader_args, with_local_ids
from .optimization import clip_gradients, make_optimizer, rate_factor
from .outcome import DivergedError

METRIC = 'val_ndcg@10'


def limited(num_batches: int, limit: float | None) -> int:
    """Applies a limit as Lightning does: an int is a count, and a float a fraction."""
    if isinstance(limit, float):
        return int(num_batches * limit)
    return num_batches if limit is None else min(num_batches, limit)


class Task(LightningModule):
    """Each process trains on its share of the users, and validates a share too."""

    _CHECKPOINTED = (
        'num_batches',
        'val_seconds',
        'validated_step',
        'curve',
        'best_weights',
    )

    def __init__(
        self, network: Network, stage: Examples, val: Examples, num_workers: int | None
    ) -> None:
        super().__init__()
        self.network = network.train()
        self.stage, self.val, self.num_workers = stage, val, num_workers
        self.scorer = Scorer(network, val.store)
        self.num_batches = 0
        self.resumed_after = 0.0
        self.val_seconds = 0.0
        self.validated_step = 0
        self.curve: list[tuple[float, float]] = []
        self.best_weights: dict[str, Tensor] | None = None
        #: For each table, the batch's rows of it and their values.
        self._rows: dict[str, tuple[Tensor, Tensor]] = {}

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def setup(self, stage: str) -> None:
        trainer, network = self.trainer, self.network
        size = (len(self.stage.targets), len(network.table))
        if trainer.strategy.broadcast(size) != size:
            raise ValueError(
                'The processes have read different logs: start again, once no other '
                'job is changing their files'
            )
        device = trainer.strategy.root_device
        options = loader_args(device, trainer.num_devices, self.num_workers)
        if network.settings.row_wise:
            options['collate_fn'] = partial(
                with_local_ids, schema=network.encoder.schema
            )
        scorer = self.scorer
        if self.stage.store is not self.val.store:
            scorer = Scorer(network, self.stage.store)
        self.loader = scorer.loader(
            self.stage.targets,
            rank=trainer.global_rank,
            world_size=trainer.world_size,
            **options,
        )
        batches = limited(len(self.loader), trainer.limit_train_batches)
        steps = math.ceil(batches / trainer.accumulate_grad_batches)
        self.num_steps = steps * (network.settings.max_epochs or 1)
        if trainer.max_steps >= 0:
            self.num_steps = min(self.num_steps, trainer.max_steps)
        # Kernels compile now: once for all workers, and before `max_time` counts.
        with torch.random.fork_rng(devices=[]):
            batch = self.loader.collate_fn(self.loader.dataset[torch.arange(1)])
            if device.type == 'cpu':
                network(batch).backward()
                network.zero_grad()

    def train_dataloader(self) -> DataLoader:
        return self.loader

    def val_dataloader(self) -> DataLoader:
        # One dummy batch: `_validate` ranks all targets at once.
        return DataLoader(range(1))  # type: ignore[arg-type]

    def configure_optimizers(self) -> Any:
        optimizer = make_optimizer(self.network, self.stage.store)
        scheduler = LambdaLR(optimizer, lambda step: self._rate(step))
        return [optimizer], [{'scheduler': scheduler, 'interval': 'step'}]

    def on_fit_start(self) -> None:
        self.started = time.monotonic() - self.resumed_after
        if self.trainer.strategy.broadcast(self.num_batches) != self.num_batches:
            raise ValueError(
                'Only some processes found the checkpoint: put it on a disk that all '
                'machines share, or remove it'
            )

    def on_train_epoch_start(self) -> None:
        # A checkpoint holds only rank 0's CPU generator, so the others are reseeded.
        place = (self.network.settings.seed, self.current_epoch, self.global_rank)
        seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        if self.global_rank > 0:
            torch.default_generator.manual_seed(seed)
        if self.device.type == 'cuda':
            torch.cuda.manual_seed(seed)

    def transfer_batch_to_device(self, batch: Any, device: Any, *_: Any) -> Any:
        return batch if device.type == 'cpu' else batch.to(device, non_blocking=True)

    def training_step(self, batch: HeteroData) -> Tensor:
        self.num_batches += 1
        values = {}
        for name, rows in getattr(batch, 'rows', {}).items():
            table = self.network.get_parameter(name)
            values[name] = table.index_select(0, rows).requires_grad_()
            self._rows[name] = rows, values[name]
        loss = functional_call(self.network, values, batch, tie_weights=False)
        self.log('loss', loss, batch_size=1)
        # DDP takes a plain mean, but the processes' shares of the targets differ.
        return loss * (self.loader.share * self.trainer.world_size)

    def on_after_backward(self) -> None:
        """Gives each row-wise table the sparse gradient of the batch's rows."""
        for name, (rows, values) in self._rows.items():
            table, grad = self.network.get_parameter(name), values.grad
            assert grad is not None
            alone = self.trainer.world_size == 1
            if not alone:
                rows, grad = _mean_over_processes(rows, grad)
            grad = torch.sparse_coo_tensor(
                rows[None],
                grad,
                table.shape,
                is_coalesced=alone,
                check_invariants=False,
            )
            table.grad = grad if table.grad is None else table.grad + grad

    def configure_gradient_clipping(
        self,
        optimizer: Any,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        if gradient_clip_val and gradient_clip_val > 0:
            by_value = gradient_clip_algorithm == 'value'
            clip_gradients(self.parameters(), gradient_clip_val, by_value)

    def validation_step(self, _: Tensor) -> None:
        if not self.trainer.sanity_checking:
            self.log(METRIC, self._validate(), prog_bar=True, batch_size=1)

    def on_train_epoch_end(self) -> None:
        """Validates the last weights of a training, unless that is done."""
        is_last = self.trainer.should_stop or self.global_step >= self.num_steps
        if is_last and len(self.val.targets) and self.validated_step < self.global_step:
            self._validate()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint['progress'] = {
            name: getattr(self, name) for name in self._CHECKPOINTED
        }
        checkpoint |= {'seconds': self.elapsed(), 'random': torch.get_rng_state()}
        checkpoint['stopped'] = bool(self.trainer.should_stop)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        for name in self._CHECKPOINTED:
            setattr(self, name, checkpoint['progress'][name])
        self.resumed_after = checkpoint['seconds']
        self.trainer.should_stop = checkpoint['stopped']
        torch.set_rng_state(checkpoint['random'])

    def _rate(self, step: int) -> float:
        settings, elapsed = self.network.settings, 0.0
        if step and settings.max_time:
            # Rank 0's clock, or the processes' rates and so their weights would differ.
            elapsed = self.trainer.strategy.broadcast(self.elapsed())
        return rate_factor(settings, step, self.num_steps, elapsed)

    def _rank(self, targets: Targets) -> Tensor:
        try:
            return self.scorer.ranks(targets, 10)
        except ScoreOverflowError:
            symptom = 'its scores are not finite'
            raise DivergedError(self.network.settings, symptom) from None

    def _validate(self) -> float:
        before = self.elapsed()
        self.network.reset_untaken(self.stage.store)
        own = self.val.targets[self.global_rank :: self.trainer.world_size]
        total = gains(self._rank(own), 10)['ndcg'].double().sum().to(self.device)
        total = self.trainer.strategy.reduce(total, reduce_op='sum')
        ndcg = float(total) / len(self.val.targets)
        if all(ndcg >= earlier for _, earlier in self.curve):
            self.best_weights = None  # Frees the old copy before making the new.
            self.best_weights = copy.deepcopy(self.network.state_dict())
        self.curve.append((before - self.val_seconds, ndcg))
        self.val_seconds += self.elapsed() - before
        self.validated_step = self.global_step
        return ndcg


def _mean_over_processes(rows: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    """All processes' rows, with repeats, and gradients that add up to their mean.

    NCCL has no sparse all-reduce, and gathers only tensors of one size.
    """
    counts = torch.cat(_gather(rows.new_tensor([len(rows)]))).tolist()
    spare = max(counts) - len(rows)
    all_rows, all_grads = (
        torch.cat([part[:count] for part, count in zip(_gather(x), counts)])
        for x in (pad(rows, (0, spare)), pad(grad, (0, 0, 0, spare)))
    )
    return all_rows, all_grads / len(counts)


def _gather(x: Tensor) -> list[Tensor]:
    parts = [torch.empty_like(x) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, x)
    return parts
