"""Trains the paper's network on goodbooks by four paths, each adding one saving.

    python benchmarks/paper_speed.py --data FOLDER

Each path has a process of its own, and the same weights and batches.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from real_data import (
    add_data_option,
    hardware,
    in_own_process,
    load,
    peak_gigabytes,
    timed_step,
)
from torch.nn.functional import cross_entropy
from torch_geometric.data import HeteroData

from torch_geometric_hsal import HSALGNN, NextItemLoader, SequelSampler, leave_one_out
from torch_geometric_hsal.recommender import PRESETS

PLAIN, TRIMMED, FUSED, SHARED = PATHS = (
    'plain PyG operations, all nodes',
    '+ trimmed layers',
    '+ fused kernels',
    '+ one projection of each embedding',
)


def encode(model: HSALGNN, batch: HeteroData, path: str) -> torch.Tensor:
    if path == SHARED:
        return model.encode(batch)
    graph = (model.embed(batch), batch.edge_index_dict, batch.ordinal_dict)
    if path == PLAIN:
        return model(*graph)[batch['user'].target_mask]
    return model(*graph, batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict)


def measure(
    folder: Path, path: str, least_steps: int, seconds: float
) -> tuple[float, list[float], float]:
    """Targets a second, the shares of a step's four parts, and the peak memory."""
    paper = PRESETS['paper']
    data, targets = leave_one_out(load(folder, 'goodbooks')).train
    torch.manual_seed(0)
    sizes = (data['user'].num_nodes, data['item'].num_nodes)
    model = HSALGNN(*sizes, fused=path in (FUSED, SHARED))
    optimizer = torch.optim.Adam(
        model.parameters(), paper.lr, weight_decay=paper.weight_decay, fused=True
    )
    sampler = SequelSampler(data, num_hops=None if path == PLAIN else paper.num_layers)
    batches = iter(
        NextItemLoader(data, sampler, targets, paper.batch_size, shuffle=True)
    )

    def loss_of(batch: HeteroData) -> torch.Tensor:
        return cross_entropy(model.score(encode(model, batch, path)), batch['user'].y)

    def step() -> np.ndarray:
        return timed_step(batches, loss_of, optimizer)[0]

    step(), step()  # Compiles the kernels, and touches the memory.
    steps = [step() for _ in range(least_steps)]
    while sum(steps).sum() < seconds:
        steps.append(step())
    total = sum(steps)
    speed = len(steps) * paper.batch_size / float(total.sum())
    return speed, (total / total.sum()).tolist(), peak_gigabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    parser.add_argument('--seconds', type=float, default=10, help='to time each path')
    parser.add_argument('--steps', type=int, default=20, help='to time at least')
    args = parser.parse_args()
    print(f'{hardware()}, {torch.get_num_threads()} threads, torch {torch.__version__}')
    print(
        '| Path | Targets/s | Ratio | Peak GB | Sampling, forward, backward, update |'
    )
    print('| --- ' * 5 + '|')
    speeds = []
    for path in PATHS:
        job = (args.data, path, args.steps, args.seconds)
        speed, shares, peak = in_own_process(measure, *job)
        speeds.append(speed)
        parts = ', '.join(f'{share:.0%}' for share in shares)
        ratio = speed / speeds[0]
        print(f'| {path} | {speed:,.0f} | {ratio:.1f} | {peak:.1f} | {parts} |')


if __name__ == '__main__':
    main()
