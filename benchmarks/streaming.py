"""`SubgraphHead` under TGB's streaming protocol, beside recency and PyG's TGN.

The oldest 70% of the events train, the next 15% validate and the rest test. Each is
ranked among all items, taken ones too, from the events strictly before its time, and a
tie counts half. The head trains for a fixed number of steps. Use `--stage val` to
compare settings.
"""

import argparse
import time
from typing import NamedTuple

import pandas as pd
import tgn
import torch
from real_data import add_data_option, hardware
from subgraph import one_cycle
from torch_geometric.typing import EdgeType

from torch_geometric_hsal import (
    NextItemLoader,
    SequelSampler,
    Split,
    SubgraphHead,
    Targets,
    build_graph,
    time_split,
)
from torch_geometric_hsal.data import Stage
from torch_geometric_hsal.evaluation import Score, rank_targets
from torch_geometric_hsal.evaluation.baselines import recency
from torch_geometric_hsal.sampler import NegativeSampler

BATCH_SIZE = 128
EDITS, WRITES = ('user', 'edits', 'page'), ('user', 'writes', 'user')
SENT, RECEIVED = ('user', 'writes', 'user_dst'), ('user_dst', 'incoming_writes', 'user')


class Run(NamedTuple):
    edge_type: EdgeType
    num_neighbors: dict[EdgeType, list[int]]
    steps: int


RUNS = {
    'wikipedia': Run(EDITS, {EDITS: [200, 8, 8]}, 2000),
    'uci': Run(WRITES, {SENT: [100, 4, 4], RECEIVED: [50, 4, 4]}, 1000),
}


def mrr(score: Score, stage: Stage) -> float:
    rank = rank_targets(score, stage, exclude_seen=False, ties='half')
    return float(rank.double().reciprocal().mean())


def train_head(run: Run, split: Split, stage: Stage) -> Score:
    """The score function for the graph of `stage`."""
    data, targets = split.train
    head = SubgraphHead(data.metadata(), channels=16)
    loader = NextItemLoader(
        data,
        SequelSampler(data, num_neighbors=run.num_neighbors),
        targets[torch.randint(len(targets), (run.steps * BATCH_SIZE,))],
        BATCH_SIZE,
        negatives=NegativeSampler(data, 256, exclude_seen=False),
    )
    one_cycle([{'params': head.parameters(), 'lr': 0.01}], loader, head.loss)
    sampler = SequelSampler(stage.data, num_neighbors=run.num_neighbors)

    def score(data, targets):
        (batch,) = NextItemLoader(data, sampler, targets, len(targets))
        return head(batch)

    return score


def recency_both_ways(events: pd.DataFrame) -> Score:
    """Recency, where a message also counts as one from its receiver to its sender."""
    back = events.rename(columns={'user': 'item', 'item': 'user'})
    both = build_graph(pd.concat([events, back]), edge_type=WRITES)[0]
    times = both[SENT].time.sort().values
    return lambda _, targets: recency(
        both, Targets(targets.user, torch.searchsorted(times, targets.time) - 1)
    )


def measure(name: str, args: argparse.Namespace) -> None:
    run, events = RUNS[name], pd.read_csv(next((args.data / name).glob('events.csv*')))
    data = build_graph(events, edge_type=run.edge_type)[0]
    split = time_split(data, val_ratio=0.15, test_ratio=0.15, targets='all')
    stage = getattr(split, args.stage)

    def report(model: str, make, seed: int = 0) -> None:
        torch.manual_seed(seed)
        start, found = time.process_time(), mrr(make(), stage)
        seconds = time.process_time() - start
        print(f'{name}, {model}: {args.stage} MRR {found:.4f}, {seconds:.0f} s')

    report('recency', lambda: recency)
    for seed in args.seeds:
        report(f'head, seed {seed}', lambda: train_head(run, split, stage), seed)
    if run.edge_type == WRITES:
        report('recency both ways', lambda: recency_both_ways(events))
        for seed in args.tgn_seeds if args.stage == 'test' else ():
            report(f'TGN, seed {seed}', lambda: tgn.train(split, mrr), seed)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument('--logs', nargs='+', choices=RUNS, default=[*RUNS])
    parser.add_argument('--seeds', nargs='*', type=int, default=[0, 1, 2])
    parser.add_argument('--tgn-seeds', nargs='*', type=int, default=[0])
    parser.add_argument('--stage', choices=['val', 'test'], default='test')
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(hardware())
    for name in args.logs:
        measure(name, args)
