"""Chooses the accelerator, the strategy and the cluster environment for Lightning."""

import os
import re
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
import torch.distributed as dist
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    LSFEnvironment,
    MPIEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import (
    DDPStrategy,
    DeepSpeedStrategy,
    SingleDeviceStrategy,
    Strategy,
)
from lightning.pytorch.utilities import rank_zero_only

from ..._compat import ddp_options

_ALLOW_UNUSED = ('find_unused_parameters', 'static_graph')


def as_list(value: Any) -> list[Any]:
    """Lightning's `callbacks` or `plugins`, which may be one, several or `None`."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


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
            'use_distributed_sampler=True would split batches that the loader has '
            'split among the processes already: leave it out'
        )
    if args.get('strategy', 'auto') in (['ddp'] if alone else ['ddp', 'auto']):
        # The last layer's item weights get no gradient.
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
    """Refuses a strategy that cannot work, once Lightning has resolved it."""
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


@contextmanager
def in_cluster(args: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Adds the cluster environment to the arguments of a `Trainer` run in this context.

    Under SLURM, Lightning also resumes from any `hpc_ckpt_*` file in the folder,
    whoever wrote it. No plugin turns that off, but the job name `interactive` does.
    """
    plugins = as_list(args.get('plugins'))
    given = [*plugins, getattr(args.get('strategy'), 'cluster_environment', None)]
    given = [x for x in given if isinstance(x, ClusterEnvironment)]
    count = count_processes(args)
    if not given and (environment := _choose_environment(count)):
        args = args | {'plugins': [*plugins, environment]}
    wants_slurm = any(isinstance(x, SLURMEnvironment) for x in given)
    with ExitStack() as undo:
        if 'SLURM_NTASKS' in os.environ and not wants_slurm:
            if name := os.environ.get('SLURM_JOB_NAME'):
                undo.callback(os.environ.update, SLURM_JOB_NAME=name)
            undo.callback(os.environ.pop, 'SLURM_JOB_NAME', None)
            os.environ['SLURM_JOB_NAME'] = 'interactive'
            if count == 1:  # Lightning's rank is `SLURM_PROCID`, and only rank 0 logs.
                gate: Any = rank_zero_only
                undo.callback(setattr, gate, 'rank', gate.rank)
                gate.rank = 0
        yield args


def _choose_environment(count: int) -> ClusterEnvironment | None:
    """The environment for `count` processes, or `None` for the one Lightning finds."""
    if TorchElasticEnvironment.detect():
        return None
    if count == 1:
        return LightningEnvironment()
    if (num_tasks := _count_srun_tasks()) > 1:
        if num_tasks != count:
            raise ValueError(
                f'srun started {num_tasks} tasks, but devices times num_nodes is '
                f'{count}: start one task for each device'
            )
        return _SrunEnvironment()
    with suppress(RuntimeError):  # mpi4py raises it on a machine without MPI.
        if LSFEnvironment.detect() or MPIEnvironment.detect():
            return None
    return LightningEnvironment()


class _SrunEnvironment(SLURMEnvironment):
    """`SLURMEnvironment(auto_requeue=False)`, without its refusal of `--ntasks`."""

    def __init__(self) -> None:
        self.auto_requeue, self.requeue_signal = False, signal.SIGUSR1


def _count_srun_tasks() -> int:
    """A batch script or a shell is one process, however many tasks it has reserved."""
    env = os.environ
    by_srun = 'SLURM_STEP_ID' in env or (
        'SLURM_NTASKS_PER_NODE' in env and env.get('ENVIRONMENT') != 'BATCH'
    )
    return int(env['SLURM_NTASKS']) if by_srun and SLURMEnvironment.detect() else 1


def _listed_cards(devices: Any) -> list[int]:
    """The cards that Lightning's `devices` names, or none if it is a count."""
    if isinstance(devices, str) and ',' in devices:
        devices = devices.replace(',', ' ').split()
    return [*map(int, devices)] if isinstance(devices, list | tuple | range) else []


def _can_use_card(devices: Any) -> bool:
    """Whether there is a card that this build of torch has kernels for."""
    if not torch.cuda.is_available():
        return False
    # Launching a trial kernel would take GPU memory in each process.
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
        stacklevel=7,
    )
    return False


def _other_device(name: str) -> ValueError:
    return ValueError(
        f'The accelerator {name!r} cannot train this model, which needs float64 and '
        f"sparse tensors: give accelerator='cpu' or 'cuda'"
    )
