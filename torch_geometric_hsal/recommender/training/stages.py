"""The stages of a training: the encoder, the head, and the closing passes."""

import copy
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ...data import Targets
from ...evaluation.metrics import gains
from ...events.hold_out import Examples
from ..fitting import Stages, to_learn
from ..network import Network
from ..scorer import Scorer
from ..scores import ScoreOverflowError
from .head import fit_head
from .optimization import falling_rate, make_optimizer
from .outcome import DivergedError, Training
from .trainer import train

#: A validation takes `VALIDATION_SCORES / items` targets, within the bounds below.
VALIDATION_SCORES = 500_000_000
MIN_VALIDATION_TARGETS, MAX_VALIDATION_TARGETS = 1_000, 10_000
#: The head that the encoder trains beside has only the cheap sources: those that read
#: little but the user's own events. The embeddings then leave series and repeats to it.
SMALL_HEAD: dict[str, Any] = {
    'votes': False,
    'words': False,
    'vectors': False,
    'num_candidates': 16,
    'head_channels': 32,
}
#: A warm start that keeps its head has this share of the rate, or it would overfit.
WARM_RATE = 1 / 3
#: The closing passes start at this share of the peak learning rate.
CLOSING_RATE = 0.3
#: There is one of them for this many epochs, up to a limit.
EPOCHS_PER_PASS, MAX_PASSES = 3, 3


def train_in_stages(
    network: Network,
    stages: Stages,
    progress: bool,
    checkpoint: Path | None,
    trainer_args: dict[str, Any],
    learns_val: bool,
    scale: float | None,
) -> tuple[Training, bool]:
    """Trains the network, and returns what `train` does.

    Only the first stage is Lightning's. The others have a bounded number of steps,
    which each process takes alike, on the CPU. With `learns_val`, the validation
    targets are trained on in the end. A warm start that gives its
    `Training.query_scale` keeps its head, as its embeddings know the held-out targets.
    """
    latest, settings = stages.latest, network.settings
    first, passes = network, 1
    if len(latest.targets):
        first = with_small_head(network)
        if scale is not None:
            network.scale_queries(1 / scale)
            first.settings = replace(first.settings, lr=WARM_RATE * settings.lr)
    val = _sample_for_validation(stages.val, network)
    args = (first, stages.train, val, progress, checkpoint)
    training, is_main = train(*args, **trainer_args)
    started = time.monotonic()
    torch.default_generator.manual_seed(settings.seed)
    try:
        if first is not network:
            network.to(first.table.dtype)
            if scale is None:
                _copy_gate(first, network)
                scale = fit_head(network, latest)
            if training.curve:
                seconds = training.curve[-1][0] + time.monotonic() - started
                training.curve.append((seconds, _validate(network, scale, val)))
            training.query_scale = scale
            passes = min(math.ceil(training.epochs / EPOCHS_PER_PASS), MAX_PASSES)
        if training.epochs >= 1:  # Or it was cut short, and has left out far more.
            more = [to_learn(stages.val, settings)] if learns_val else []
            targets = _joined(latest.targets, *more)
            _close(first, Examples(latest.store, targets), passes)
        network.eval().scale_queries(training.query_scale or 1)
        if not network.is_finite():
            raise DivergedError(settings, 'its weights are not finite')
    except (DivergedError, ScoreOverflowError):
        if checkpoint is not None and is_main:  # Resumed, it would only diverge again.
            checkpoint.unlink(missing_ok=True)
        raise
    training.seconds += time.monotonic() - started
    return training, is_main


def with_small_head(network: Network) -> Network:
    """A network that shares all weights with this one, but for the head's."""
    settings = replace(network.settings, **SMALL_HEAD)
    small = Network(settings, network.encoder.schema, 0, 0, network.sources)
    small.encoder, small.words = network.encoder, network.words
    small.idle_embedding, small.looks_ahead = network.idle_embedding, True
    _copy_gate(network, small)
    return small


def _copy_gate(source: Network, to: Network) -> None:
    assert source.head is not None and to.head is not None
    to.head.gate = copy.deepcopy(source.head.gate)


def _sample_for_validation(val: Examples, network: Network) -> Examples:
    affordable = VALIDATION_SCORES // len(network.table)
    size = min(max(affordable, MIN_VALIDATION_TARGETS), MAX_VALIDATION_TARGETS)
    # Its own generator, so that the held-out events do not affect training's draws.
    generator = torch.Generator().manual_seed(network.settings.seed)
    order = torch.randperm(len(val.targets), generator=generator)
    return Examples(val.store, val.targets[order[:size]])


def _validate(network: Network, scale: float, val: Examples) -> float:
    network = copy.deepcopy(network)
    network.scale_queries(scale)
    rank = Scorer(network, val.store).ranks(val.targets, 10)
    return float(gains(rank, 10)['ndcg'].double().mean())


def _joined(*parts: Targets) -> Targets:
    columns = zip(*(part.tensors().values() for part in parts))
    return Targets(*map(torch.cat, columns))


@torch.enable_grad()
def _close(network: Network, held_out: Examples, passes: int) -> None:
    """Trains on the held-out targets, which are the most like the next requests."""
    if len(held_out.targets) == 0:
        return
    loader = Scorer(network.train(), held_out.store).loader(held_out.targets)
    optimizer = make_optimizer(network, held_out.store)
    schedule = falling_rate(optimizer, passes * len(loader), CLOSING_RATE)
    for _ in range(passes):
        for batch in loader:
            network(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    network.reset_untaken(held_out.store)
