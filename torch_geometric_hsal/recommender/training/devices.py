"""Where training runs, and what its processes send each other."""

import os
import re
import sys
import warnings
from typing import Any

import torch
import torch.distributed as dist
from lightning.pytorch.strategies import (
    DDPStrategy,
    DeepSpeedStrategy,
    SingleDeviceStrategy,
    Strategy,
)
from torch import Tensor
from torch.nn.functional import pad

from ..._compat import ddp_options

#: The loader processes that feed one GPU, where there are cores for them.
MAX_WORKERS = 16

_ALLOW_UNUSED = ('find_unused_parameters', 'static_graph')


def device_args(trainer_args: dict[str, Any]) -> dict[str, Any]:
    """Lightning's arguments for one GPU or the CPU, or for `torchrun`'s processes."""
    args: dict[str, Any] = {
        'accelerator': 'auto',
        'devices': 1,  # With more, Lightning runs the caller's script again for each.
        'num_nodes': 1,
        'use_distributed_sampler': False,
    }
    if dist.is_available() and dist.is_torchelastic_launched():
        args['devices'] = int(os.environ['LOCAL_WORLD_SIZE'])
        args['num_nodes'] = int(os.environ['WORLD_SIZE']) // args['devices']
    args |= trainer_args
    if args['accelerator'] == 'mps':
        raise _other_device('mps')
    if args['accelerator'] == 'auto':  # On a Mac, Lightning's own would be 'mps'.
        args['accelerator'] = 'cuda' if _can_use_card(args['devices']) else 'cpu'
    alone = count_processes(args) == 1
    if args['use_distributed_sampler'] and not alone:
        raise ValueError(
            'use_distributed_sampler=True would deal out batches that the loader has '
            'dealt out already: leave it out'
        )
    if args.get('strategy', 'auto') in (['ddp'] if alone else ['ddp', 'auto']):
        # No path leads from the last layer's item weights to the loss.
        args['strategy'] = 'ddp_find_unused_parameters_true'
    if any(way in str(args.get('strategy')) for way in ('spawn', 'fork', 'notebook')):
        raise ValueError(
            f'strategy={args["strategy"]!r} would leave the results in other '
            f'processes: leave it out, and run a script, with or without torchrun'
        )
    return args


def count_processes(args: dict[str, Any]) -> int:
    """How many processes the result of `device_args` asks for."""
    devices = _listed_cards(args['devices']) or args['devices']
    if devices in ('auto', -1, '-1'):
        devices = 1 if args['accelerator'] == 'cpu' else torch.cuda.device_count() or 1
    count = len(devices) if isinstance(devices, list | tuple | range) else int(devices)
    return count * args['num_nodes']


def check_strategy(strategy: Strategy) -> None:
    """Refuses what `device_args` cannot see: objects, and what Lightning resolves."""
    if strategy.root_device.type not in ('cpu', 'cuda'):
        raise _other_device(strategy.root_device.type)
    if isinstance(strategy, SingleDeviceStrategy):
        return
    options = ddp_options(strategy)
    if not isinstance(strategy, DDPStrategy) or isinstance(strategy, DeepSpeedStrategy):
        reason = 'would split the weights, which validation reads whole'
    elif options and options['start_method'] != 'popen':
        reason = 'would leave the results in other processes'
    elif options and not any(map(options.get, _ALLOW_UNUSED)):
        reason = 'needs find_unused_parameters=True, as some weights get no gradient'
    else:
        return
    raise ValueError(f"This {type(strategy).__name__} {reason}: leave 'strategy' out")


def loader_args(
    device: torch.device, num_devices: int, num_workers: int | None
) -> dict[str, Any]:
    """The loader's arguments. By default, only a GPU is fed by other processes."""
    # A worker that is not forked runs the caller's script again.
    can_fork = sys.platform == 'linux'
    if num_workers is None and device.type != 'cpu' and can_fork:
        cores = len(os.sched_getaffinity(0)) // num_devices
        num_workers = max(1, min(MAX_WORKERS, cores - 1))
    args: dict[str, Any] = {'pin_memory': device.type == 'cuda'}
    if num_workers:
        args |= {'num_workers': num_workers, 'persistent_workers': True}
        args['multiprocessing_context'] = 'fork' if can_fork else None
    return args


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


def _listed_cards(devices: Any) -> list[int]:
    """The cards that Lightning's `devices` names, or none if it is a count."""
    if isinstance(devices, str) and ',' in devices:
        devices = devices.replace(',', ' ').split()
    return [*map(int, devices)] if isinstance(devices, list | tuple | range) else []


def _can_use_card(devices: Any) -> bool:
    """Whether there is a card that this build of torch has kernels for."""
    if not torch.cuda.is_available():
        return False
    # A trial kernel would tell too, but would take memory on a card in each process.
    built = re.findall(r'(sm|compute)_(\d+)(\d)', ' '.join(torch.cuda.get_arch_list()))
    if not built or _listed_cards(devices):  # AMD's cards, or the caller's own choice.
        return True
    card = torch.cuda.get_device_capability(0)
    # Machine code (`sm`) runs on later cards of its generation, and PTX on all later.
    for kind, major, minor in built:
        if (int(major), int(minor)) <= card and (kind != 'sm' or int(major) == card[0]):
            return True
    warnings.warn(
        f'torch {torch.__version__} has no kernels for this GPU, of compute capability '
        f'{card[0]}.{card[1]}, so the CPU trains',
        stacklevel=6,
    )
    return False


def _other_device(name: str) -> ValueError:
    return ValueError(
        f'The accelerator {name!r} cannot train this model, which needs float64 and '
        f"sparse tensors: give accelerator='cpu' or 'cuda'"
    )


def _gather(x: Tensor) -> list[Tensor]:
    parts = [torch.empty_like(x) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, x)
    return parts
