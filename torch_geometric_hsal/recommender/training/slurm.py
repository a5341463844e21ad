"""Keeps Lightning from acting on SLURM's variables, unless several tasks are to train.

Wherever it finds `SLURM_NTASKS`, Lightning takes each task for one of its processes,
and resumes from any `hpc_ckpt_*` file in the folder, whoever wrote it.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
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
def under_slurm(args: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The arguments for a `Trainer` that is made and run inside this context."""
    plugins = as_list(args.get('plugins'))
    own = [*plugins, getattr(args.get('strategy'), 'cluster_environment', None)]
    if 'SLURM_NTASKS' not in os.environ or any(
        isinstance(x, SLURMEnvironment) for x in own
    ):
        yield args
        return
    num_tasks, wanted = _count_started_tasks(), count_processes(args)
    is_settled = TorchElasticEnvironment.detect() or any(
        isinstance(x, ClusterEnvironment) for x in own
    )
    if wanted > 1 and num_tasks > 1 and not is_settled:
        if num_tasks != wanted:
            raise ValueError(
                f'srun started {num_tasks} tasks, but devices times num_nodes is '
                f'{wanted}: start one task for each device'
            )
        args = args | {'plugins': [*plugins, _SrunTasks()]}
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


def _count_started_tasks() -> int:
    """A batch script or a shell is one process, however many tasks it has reserved."""
    env = os.environ
    by_srun = 'SLURM_STEP_ID' in env or (
        'SLURM_NTASKS_PER_NODE' in env and env.get('ENVIRONMENT') != 'BATCH'
    )
    return int(env['SLURM_NTASKS']) if by_srun and SLURMEnvironment.detect() else 1
