"""Keeps Lightning from looking for a cluster, unless several processes are to train.

Wherever it finds `SLURM_NTASKS`, Lightning takes each task for one of its processes,
and resumes from any `hpc_ckpt_*` file in the folder, whoever wrote it. Wherever mpi4py
is installed, it starts MPI, which fails on a machine that has none.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    LSFEnvironment,
    MPIEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.utilities import rank_zero_only

from .arguments import as_list
from .devices import count_processes


class _SrunTasks(SLURMEnvironment):
    """The tasks of one `srun`. Lightning's own class refuses `--ntasks`."""

    def __init__(self) -> None:
        # Requeueing would write an `hpc_ckpt_*` file. Our checkpoint does that job.
        self.auto_requeue, self.requeue_signal = False, signal.SIGUSR1


@contextmanager
def in_cluster(args: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The arguments for a `Trainer` that is made and run inside this context."""
    with _under_slurm(args) as args:
        if not _is_settled(args) and (count_processes(args) == 1 or _mpi_would_fail()):
            args = _with_plugin(args, LightningEnvironment())
        yield args


@contextmanager
def _under_slurm(args: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if 'SLURM_NTASKS' not in os.environ or _has(args, SLURMEnvironment):
        yield args
        return
    num_tasks, wanted = _count_started_tasks(), count_processes(args)
    if wanted > 1 and num_tasks > 1 and not _is_settled(args):
        if num_tasks != wanted:
            raise ValueError(
                f'srun started {num_tasks} tasks, but devices times num_nodes is '
                f'{wanted}: start one task for each device'
            )
        args = _with_plugin(args, _SrunTasks())
    gate: Any = rank_zero_only
    name, rank = os.environ.get('SLURM_JOB_NAME'), gate.rank
    os.environ['SLURM_JOB_NAME'] = 'interactive'  # Lightning's switch for all of this.
    if wanted == 1:
        gate.rank = 0  # It is `SLURM_PROCID`, and others write no logs.
    try:
        yield args
    finally:
        if wanted == 1:
            gate.rank = rank
        if name is None:
            os.environ.pop('SLURM_JOB_NAME', None)
        else:
            os.environ['SLURM_JOB_NAME'] = name


def _has(args: dict[str, Any], kind: type) -> bool:
    of_strategy = getattr(args.get('strategy'), 'cluster_environment', None)
    own = [*as_list(args.get('plugins')), of_strategy]
    return any(isinstance(x, kind) for x in own)


def _is_settled(args: dict[str, Any]) -> bool:
    """Whether torchrun or the arguments say how the processes are started."""
    return TorchElasticEnvironment.detect() or _has(args, ClusterEnvironment)


def _with_plugin(args: dict[str, Any], plugin: ClusterEnvironment) -> dict[str, Any]:
    return args | {'plugins': [*as_list(args.get('plugins')), plugin]}


def _mpi_would_fail() -> bool:
    """Whether Lightning's search, which ends with LSF and MPI, would raise."""
    try:
        if not LSFEnvironment.detect():
            MPIEnvironment.detect()
    except RuntimeError:  # mpi4py cannot load an MPI library.
        return True
    return False


def _count_started_tasks() -> int:
    """A batch script or a shell is one process, however many tasks it has reserved."""
    env = os.environ
    by_srun = 'SLURM_STEP_ID' in env or (
        'SLURM_NTASKS_PER_NODE' in env and env.get('ENVIRONMENT') != 'BATCH'
    )
    return int(env['SLURM_NTASKS']) if by_srun and SLURMEnvironment.detect() else 1
