"""Trains across two network namespaces over a delayed link, and kills a worker.

    sudo .venv/bin/python benchmarks/machines.py --data FOLDER [--delay MS]

Each namespace has its own `torchrun`, as a machine would. It needs Linux, `ip`, `ping`,
and Debian's vde-switch and vde-wirefilter, which delay packets without netem.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from real_data import add_data_option, hardware, load, running

from torch_geometric_hsal import Recommender, evaluate, leave_one_out

WORKER = [__file__, '--worker']
#: Each namespace, whose end of the link has the same name, with its address.
MACHINES = {'hsal-a': '192.0.2.1', 'hsal-b': '192.0.2.2'}
FIRST, SECOND = MACHINES


def work(args: argparse.Namespace) -> None:
    """One process's share of training on ML-100K. The first prints the test figure."""

    def tell_if_resumed(trainer: Trainer, _: object) -> None:
        if step := trainer.global_step:
            print(f'Process {trainer.global_rank} resumes at step {step}')
        elif args.must_resume:
            raise SystemExit('The training has started afresh')

    split = leave_one_out(load(args.data, 'ml-100k'))
    for seed in args.seeds:
        model = Recommender(seed=seed, progress=False).fit_split(
            split,
            checkpoint=args.checkpoint,
            callbacks=LambdaCallback(on_train_start=tell_if_resumed),
        )
        if model.is_main_process:
            test = evaluate(model.score, split, baselines=False)['hsal']['all']
            print(
                f'{os.getenv("WORLD_SIZE", 1)} process(es), seed {seed}: '
                f'test NDCG@10 {test["ndcg@10"]:.4f}, '
                f'{model.training.targets_per_second:,.0f} targets/s',
                flush=True,
            )


def ip(words: str) -> None:
    subprocess.run(['ip', *words.split()], check=True)


@contextmanager
def linked(delay: float, scratch: Path) -> Iterator[None]:
    """The two namespaces, with `delay` milliseconds each way between them."""
    quiet = {'stdin': subprocess.PIPE, 'stdout': subprocess.DEVNULL}
    ends = {
        FIRST: ['vde_switch', '--hub', '--tap', FIRST, '--sock', scratch / 'hub'],
        SECOND: ['wirefilter', '-v', f'{scratch}/hub:tap://{SECOND}', '-d', delay],
    }
    with ExitStack() as stack:
        for name, command in ends.items():
            ip(f'netns add {name}')
            stack.callback(ip, f'netns delete {name}')
            end = stack.enter_context(running(command, **quiet))
            while name not in psutil.net_if_stats():
                if end.poll() is not None:
                    raise SystemExit(f'{command[0]} has failed')
                time.sleep(0.1)
            time.sleep(0.5)  # The hub's socket comes after its device.
            ip(f'link set {name} netns {name}')
            ip(f'-n {name} address add {MACHINES[name]}/24 dev {name}')
            ip(f'-n {name} link set {name} up')
            ip(f'-n {name} link set lo up')
        yield


def torchrun(name: str, options: list[Any]) -> list[Any]:
    return [
        *f'ip netns exec {name} env GLOO_SOCKET_IFNAME={name}'.split(),
        *(sys.executable, '-m', 'torch.distributed.run'),
        *f'--nnodes 2 --nproc-per-node 1 --node-rank {int(name != FIRST)}'.split(),
        *('--master-addr', MACHINES[FIRST], *WORKER, *options),
    ]


def train(options: list[Any], kill_after: Path | None = None) -> bool:
    """Whether both machines succeed. A worker dies soon after `kill_after` appears."""
    with (
        running(torchrun(FIRST, options)) as first,
        running(torchrun(SECOND, options)) as second,
    ):
        if kill_after:
            while not kill_after.exists():
                if second.poll() is not None:
                    raise SystemExit('The training has ended without a checkpoint')
                time.sleep(0.1)
            time.sleep(3)  # Into the next epoch.
            print('Killing a worker, so errors follow', flush=True)
            second.children()[0].kill()
        return first.wait() == second.wait() == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    parser.add_argument('--delay', type=float, default=1, help='in ms, each way')
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    worker = parser.add_argument_group('for the processes that this script starts')
    worker.add_argument('--worker', action='store_true')
    worker.add_argument('--checkpoint')
    worker.add_argument('--must-resume', action='store_true')
    args = parser.parse_args()
    if args.worker:
        return work(args)
    os.environ.update(OMP_NUM_THREADS='1', CUDA_VISIBLE_DEVICES='')
    options = ['--data', args.data, '--seeds', *map(str, args.seeds)]
    print(hardware(), flush=True)
    subprocess.run([sys.executable, *WORKER, *options], check=True)
    with tempfile.TemporaryDirectory() as scratch, linked(args.delay, Path(scratch)):
        ip(f'netns exec {FIRST} ping -q -c 10 -i 0.2 {MACHINES[SECOND]}')
        if not train(options):
            raise SystemExit('The training has failed')
        checkpoint = Path(scratch, 'checkpoint')
        options += ['--seeds', args.seeds[0], '--checkpoint', checkpoint]
        if train(options, kill_after=checkpoint):
            raise SystemExit('The training went on without its second worker')
        print('Both machines have stopped. Again:', flush=True)
        if not train([*options, '--must-resume']):
            raise SystemExit('The training has not resumed')


if __name__ == '__main__':
    main()
