"""Accuracy and speed of `SubgraphHead`, leave-one-out against the whole catalogue.

Each run trains for a fixed number of steps, with no early stopping, and is then
evaluated once. Use `--stage val` to compare settings.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from real_data import add_data_option, hardware, read_tables
from torch import Tensor
from torch.nn.functional import cross_entropy

from torch_geometric_hsal import (
    HSALGNN,
    NextItemLoader,
    SequelSampler,
    Split,
    SubgraphHead,
    build_graph,
    leave_one_out,
)
from torch_geometric_hsal.data import BY_AUTHOR, HAS_WORD, Schema, Stage
from torch_geometric_hsal.evaluation import rank_targets
from torch_geometric_hsal.evaluation.intervals import paired_interval
from torch_geometric_hsal.evaluation.metrics import gains
from torch_geometric_hsal.evaluation.protocol import without_repeats
from torch_geometric_hsal.sampler import NegativeSampler

EVENTS, BATCH_SIZE = Schema().interacts, 64


@dataclass(frozen=True)
class Run:
    """One model on one log.

    Attributes:
        num_neighbors: The sampler's. It also says which nodes the graph gets.
        with_paper: Whether the head stands on the scores of the paper's network.
        sequels: Without them, the graph has neither sequel edges nor positions.
        applied_to: Further logs, on which the trained head is evaluated as it is.
    """

    data: str
    num_neighbors: dict = field(repr=False)
    steps: int = 1500
    channels: int = 8
    with_paper: bool = False
    sequels: bool = True
    applied_to: tuple[str, ...] = ()


SMALL = {EVENTS: [12, 6, 6], BY_AUTHOR: [1, 24]}
WITH_AUTHORS = {EVENTS: [20, 12, 12], BY_AUTHOR: [1, 64]}
WITH_WORDS = {EVENTS: [12, 64, 24], HAS_WORD: [16, 128]}
RUNS = {
    'goodbooks': Run('goodbooks', SMALL),
    'paper': Run('goodbooks', WITH_AUTHORS, with_paper=True),
    'paper-without-sequels': Run(
        'goodbooks', WITH_AUTHORS, with_paper=True, sequels=False
    ),
    'amazon-books': Run('amazon-books', WITH_WORDS, 1000, applied_to=('goodbooks',)),
    'amazon-beauty': Run('amazon-beauty', WITH_WORDS, 1000),
}


class Model(torch.nn.Module):
    def __init__(self, run: Run, split: Split) -> None:
        super().__init__()
        data = split.train.data
        self.head = SubgraphHead(data.metadata(), run.channels)
        self.paper = None
        if run.with_paper:
            self.paper = HSALGNN(data['user'].num_nodes, data['item'].num_nodes)

    def base(self, batch) -> Tensor | None:
        return self.paper and self.paper.score(self.paper.encode(batch))


@cache
def load_split(folder: Path, name: str, nodes: tuple[str, ...], sequels: bool) -> Split:
    events, items = read_tables(folder, name)
    data = build_graph(events, items, nodes=nodes, max_sequels=16 * sequels)[0]
    if not sequels:
        data['item'].series.fill_(-1)
        data['item'].position.zero_()
        data['item'].pop('opens_series', None)
    return leave_one_out(data)


def split_of(folder: Path, run: Run) -> Split:
    nodes = tuple(t[2] for t in run.num_neighbors if t != EVENTS)
    return load_split(folder, run.data, nodes, run.sequels)


def make_sampler(data, run: Run) -> SequelSampler:
    return SequelSampler(data, num_neighbors=run.num_neighbors, around_shared=True)


def one_cycle(groups: list[dict], loader: NextItemLoader, loss_of: Callable) -> None:
    """One pass of AdamW, whose rates rise to each group's `lr` and fall again."""
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [x['lr'] for x in groups], len(loader), pct_start=0.1
    )
    weights = [weight for x in optimizer.param_groups for weight in x['params']]
    for batch in loader:
        optimizer.zero_grad()
        loss_of(batch).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()


def train(run: Run, split: Split, seed: int) -> Model:
    torch.manual_seed(seed)
    model, (data, targets) = Model(run, split), without_repeats(split.train)
    # Each user counts once in the test, so the busiest are drawn less often.
    weight = targets.user.bincount()[targets.user] ** -0.5
    targets = targets[weight.multinomial(run.steps * BATCH_SIZE, replacement=True)]
    groups = [{'params': model.head.parameters(), 'lr': 0.01}]
    if model.paper is not None:
        groups.append({'params': model.paper.parameters(), 'lr': 0.003})
    negatives = None if run.with_paper else NegativeSampler(data, 256)
    sampler = make_sampler(data, run)
    loader = NextItemLoader(data, sampler, targets, BATCH_SIZE, negatives=negatives)
    one_cycle(groups, loader, lambda batch: model.head.loss(batch, model.base(batch)))
    return model.eval()


def ndcg(model: Model, run: Run, stage: Stage) -> Tensor:
    """Each target's NDCG@10."""
    sampler = make_sampler(stage.data, run)

    def score(data, targets):
        (batch,) = NextItemLoader(data, sampler, targets, len(targets))
        return model.head(batch, model.base(batch))

    return gains(rank_targets(score, without_repeats(stage)), 10)['ndcg']


def measure_accuracy(args: argparse.Namespace) -> None:
    means = {}
    for name in args.runs:
        run, found = RUNS[name], {}
        for seed in args.seeds:
            split, start = split_of(args.data, run), time.process_time()
            model = train(run, split, seed)
            seconds = time.process_time() - start
            for log in (run.data, *run.applied_to):
                stage = getattr(split_of(args.data, replace(run, data=log)), args.stage)
                found.setdefault(log, []).append(ndcg(model, run, stage))
                print(
                    f'{name}, seed {seed}, trained in {seconds:.0f} s, done in '
                    f'{time.process_time() - start:.0f} s: {args.stage} NDCG@10 on '
                    f'{log} {found[log][-1].mean():.4f}',
                    flush=True,
                )
        means[name] = torch.stack(found[run.data]).mean(dim=0)
    if {'paper', 'paper-without-sequels'} <= {*means}:
        lead = paired_interval(means['paper'], means['paper-without-sequels'])
        print('The sequels add {mean:+.4f} [{low:+.4f}, {high:+.4f}]'.format(**lead))


def measure_speed(args: argparse.Namespace) -> None:
    """The models take turns, so that a change in the machine's pace hits all alike."""
    data, targets = split_of(args.data, RUNS['goodbooks']).train
    paper = HSALGNN(data['user'].num_nodes, data['item'].num_nodes)
    algorithm_1 = SequelSampler(data, num_hops=3, num_neighbors=0)
    models = {
        'paper': (
            paper,
            lambda x: cross_entropy(paper.score(paper.encode(x)), x['user'].y),
            NextItemLoader(data, algorithm_1, targets, BATCH_SIZE, True, trends=False),
        )
    }
    for name, caps in [('head', SMALL), ('head, larger caps', WITH_AUTHORS)]:
        head = SubgraphHead(data.metadata(), RUNS['goodbooks'].channels)
        sampler = SequelSampler(data, num_neighbors=caps, around_shared=True)
        negatives = NegativeSampler(data, 256)
        loader = NextItemLoader(
            data, sampler, targets, BATCH_SIZE, True, negatives=negatives
        )
        models[name] = (head, head.loss, loader)
    jobs = {
        name: (torch.optim.AdamW(model.parameters(), fused=True), loss_of, iter(loader))
        for name, (model, loss_of, loader) in models.items()
    }
    seconds = {name: [] for name in jobs}
    for _ in range(10):
        for name, (optimizer, loss_of, batches) in jobs.items():
            start = time.process_time()
            for _ in range(10):
                optimizer.zero_grad()
                loss_of(next(batches)).backward()
                optimizer.step()
            seconds[name].append((time.process_time() - start) / 10 / BATCH_SIZE)
    for name, times in seconds.items():
        share = np.median(times) / np.median(seconds['paper'])
        print(
            f"{name}: {1e6 * np.median(times):.0f} µs a target, {share:.2f} of paper's"
        )


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument('--runs', nargs='*', choices=RUNS, default=[*RUNS])
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--stage', choices=['val', 'test'], default='test')
    parser.add_argument('--speed', action='store_true', help='time a step instead')
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(hardware())
    (measure_speed if args.speed else measure_accuracy)(args)
