"""Where training runs, and what its processes send each other."""

import os
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import pad

#: The loader processes that feed one GPU, where there are cores for them.
MAX_WORKERS = 16


def device_args(trainer_args: dict[str, Any]) -> dict[str, Any]:
    """Lightning's arguments for one GPU or the CPU, or for `torchrun`'s processes."""
    args: dict[str, Any] = {
        'accelerator': 'cuda' if torch.cuda.is_available() else 'cpu',
        'devices': 1,  # With more, Lightning runs the caller's script again for each.
        'num_nodes': 1,
        'use_distributed_sampler': False,
    }
    if dist.is_available() and dist.is_torchelastic_launched():
        args['devices'] = int(os.environ['LOCAL_WORLD_SIZE'])
        args['num_nodes'] = int(os.environ['WORLD_SIZE']) // args['devices']
    args |= trainer_args
    if (args['devices'], args['num_nodes']) != (1, 1):
        # No path leads from the last layer's item weights to the loss.
        args.setdefault('strategy', 'ddp_find_unused_parameters_true')
    if any(way in str(args.get('strategy')) for way in ('spawn', 'fork', 'notebook')):
        raise ValueError(
            f'strategy={args["strategy"]!r} would leave the results in other '
            f'processes: leave it out, and run a script, with or without torchrun'
        )
    return args


def count_workers(device: torch.device, num_devices: int) -> int:
    """On the CPU, sampling uses torch's own threads, and needs no other process."""
    if device.type == 'cpu':
        return 0
    return max(1, min(MAX_WORKERS, (os.cpu_count() or 1) // num_devices - 1))


def mean_over_processes(rows: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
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
