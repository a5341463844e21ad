"""Times the fused attention against the plain path, forward and backward.

    HSAL_TRITON=1 python benchmarks/attention.py --device cuda

The inputs are those of the first layer's larger relation, in a batch that each preset
samples from a synthetic log, at the size that it trains with. Memory is the peak above
the inputs. Bandwidth counts each input, output and gradient once for each pass that
needs it, so a sender's row counts once however many edges gather it. With `--edge-dim`,
each edge has that many random features.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from itertools import accumulate

import torch
from real_data import hardware
from torch import Tensor
from torch_geometric.data import HeteroData

from torch_geometric_hsal import (
    HSALGNN,
    NextItemLoader,
    RecencyAttentionConv,
    SequelSampler,
    SyntheticSeries,
    TimelineSampler,
    leave_one_out,
)
from torch_geometric_hsal.ops import can_fuse_attention
from torch_geometric_hsal.recommender import PRESETS

Step = Callable[[], object]


def sample_inputs(log: HeteroData, preset: str, batch_size: int) -> list[Tensor]:
    """The senders, receivers, edges and ordinals of a network's largest attention."""
    settings = PRESETS[preset]
    data, targets = leave_one_out(log).train
    timeline = settings.graph == 'timeline'
    own = 'run_length' if timeline else 'max_users_per_item'
    sampler = (TimelineSampler if timeline else SequelSampler)(
        data,
        max_items_per_user=settings.max_items_per_user,
        num_hops=settings.num_layers,
        **{own: getattr(settings, own)},
    )
    batch = next(iter(NextItemLoader(data, sampler, targets, batch_size, shuffle=True)))
    sizes = (data['user'].num_nodes, data['item'].num_nodes)
    model = HSALGNN(
        *sizes, settings.hidden_channels, settings.num_layers, timeline=timeline
    )
    calls = []
    for conv in model.convs[0].convs.values():
        if isinstance(conv, RecencyAttentionConv):
            conv.register_forward_pre_hook(
                lambda _, args: calls.append([*args[0], *args[1:3]])
            )
    with torch.no_grad():
        model.encode(batch)
    return max(calls, key=lambda inputs: len(inputs[3]))


def seconds(step: Step, device: torch.device, repeats: int) -> float:
    """The median of five rounds, in each of which the host may run ahead."""

    def clock() -> float:
        if device.type == 'cuda':
            torch.cuda.synchronize()
        return time.perf_counter()

    step()  # Compiles the kernels.
    rounds = []
    for _ in range(5):
        start = clock()
        for _ in range(repeats):
            step()
        rounds.append((clock() - start) / repeats)
    return statistics.median(rounds)


def peak_bytes(step: Step, device: torch.device) -> int:
    if device.type == 'cuda':
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = sorted(profile.kineto_results.events(), key=lambda x: x.start_ns())
    return max(accumulate(x.nbytes() for x in events if x.name() == '[memory]'))


def copy_bandwidth(device: torch.device) -> float:
    """Bytes read and written a second, by a copy that no cache can hold."""
    source, target = torch.empty(2, 2**28, device=device)
    return 2 * source.nbytes / seconds(lambda: target.copy_(source), device, 10)


def compare(
    inputs: list[Tensor], device: torch.device, args: argparse.Namespace
) -> tuple[list[float], list[int], int]:
    """Seconds and peak bytes, plain then fused, and the bytes that must move."""
    z = tuple(
        x.to(device, getattr(torch, args.dtype)).requires_grad_() for x in inputs[:2]
    )
    edges = [x.to(device) for x in inputs[2:]]
    width = z[0].size(1)
    options = {'heads': args.heads, 'edge_dim': args.edge_dim, 'project': False}
    conv = RecencyAttentionConv(width, width, **options).to(device)
    attr = None
    if args.edge_dim:
        attr = torch.randn(len(edges[1]), args.edge_dim, device=device)
    matrices = (*z, *conv.parameters())
    if not can_fuse_attention(*z, conv.rank_key, conv.rank_value):
        raise SystemExit('CUDA needs HSAL_TRITON=1, and bfloat16 needs CUDA')
    grad_out = torch.randn(len(z[1]), 2 * width, device=device)

    def step() -> object:
        return torch.autograd.grad(conv(z, *edges, edge_attr=attr), matrices, grad_out)

    times, peaks = [], []
    for fused in (False, True):
        conv.fused = fused
        times.append(seconds(step, device, args.repeats))
        peaks.append(peak_bytes(step, device))
    moved = 3 * sum(x.nbytes for x in matrices)  # Read twice, and their gradients.
    moved += 2 * sum(x.nbytes for x in (*edges, grad_out, attr) if x is not None)
    return times, peaks, moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--device', choices=['cpu', 'cuda'], default='cpu')
    parser.add_argument('--dtype', choices=['float32', 'bfloat16'], default='float32')
    parser.add_argument('--heads', type=int, default=1)
    parser.add_argument('--edge-dim', type=int, help='features an edge')
    parser.add_argument('--users', type=int, default=6000, help='in the log')
    parser.add_argument('--paper', type=int, default=64, help='targets a batch')
    parser.add_argument('--timeline', type=int, default=1024, help='targets a batch')
    parser.add_argument('--repeats', type=int, default=10, help='steps a round')
    parser.add_argument('--json', action='store_true', help='also print JSON Lines')
    args = parser.parse_args()
    device = torch.device(args.device)
    torch.manual_seed(0)

    bandwidth = None
    machine = f'{hardware()}, {torch.get_num_threads()} threads'
    if device.type == 'cuda':
        bandwidth = copy_bandwidth(device)
        machine = f'{torch.cuda.get_device_name()}, copies {bandwidth / 1e9:,.0f} GB/s'
    print(f'{machine}, torch {torch.__version__}, {args.dtype}')
    print(
        '| Preset | Senders | Receivers | Edges | Plain ms | Fused ms | Ratio '
        '| Plain MB | Fused MB | Ratio | Share of bandwidth |'
    )
    print('| --- ' * 11 + '|')
    log = SyntheticSeries(args.users, 3000, 150 * args.users)[0]
    for preset in ('paper', 'timeline'):
        inputs = sample_inputs(log, preset, getattr(args, preset))
        times, peaks, moved = compare(inputs, device, args)
        cells = [
            preset,
            *(f'{len(inputs[i]):,}' for i in (0, 1, 3)),
            *(f'{1e3 * x:.2f}' for x in times),
            f'{times[0] / times[1]:.1f}',
            *(f'{x / 1e6:,.1f}' for x in peaks),
            f'{peaks[0] / peaks[1]:.1f}',
            '-' if bandwidth is None else f'{moved / times[1] / bandwidth:.1%}',
        ]
        print(f'| {" | ".join(cells)} |')
        if args.json:
            print(json.dumps({'preset': preset, 'seconds': times, 'bytes': peaks}))


if __name__ == '__main__':
    main()
