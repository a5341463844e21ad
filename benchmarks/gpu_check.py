"""Runs the CUDA tests and benchmarks, and writes their figures beside the goals.

    python benchmarks/gpu_check.py [--rehearse] [--out FILE.md]

It needs one card and no data, and runs the checkout without installing it. A step is
stopped at its deadline, so that the whole ends in under eight minutes, and the file is
rewritten after each. `--rehearse` takes the steps on the CPU, at a toy size, and judges
no goal. The exit status is 1 if a step failed or was stopped; a missed goal is only
written down.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
#: The modules that the steps import: those of a usual GPU image, and small wheels.
NEEDED = [
    *('lightning', 'numba', 'pandas', 'pytest', 'sklearn', 'torch', 'torch_geometric'),
    'triton',
    *('annotated_types', 'pydantic', 'pydantic_core', 'typing_inspection'),
    'regex',
]
KERNELS, TRAINING = (
    'tests/ops/test_attention_cuda.py',
    'tests/recommender/training/test_devices.py',
)
#: The fused attention is to be so many times as fast and as small as the plain one.
ATTENTION_GOAL = 5
#: The most seconds for an epoch of a million events.
EPOCH_GOALS = {'timeline': 3, 'paper': 60}


class Step(NamedTuple):
    name: str
    arguments: list[str]
    env: dict[str, str]


class Outcome(NamedTuple):
    name: str
    status: str
    output: str


def plan(rehearse: bool) -> list[tuple[int, list[Step]]]:
    """Steps that run side by side, and the second of the run by which they must end.

    Time that a step leaves goes to the next. The tests compile most of the kernels.
    """
    triton, plain = {'HSAL_TRITON': '1'}, {'HSAL_TRITON': '0'}

    def tests(name: str, env: dict[str, str], *which: str) -> Step:
        return Step(name, ['-m', 'pytest', '-q', '--color=no', *which], env)

    def attention(dtype: str) -> Step:
        toy = ['--users=100', '--paper=4', '--timeline=64', '--repeats=1']
        options = toy if rehearse else ['--device=cuda', f'--dtype={dtype}']
        name = 'attention' if rehearse else f'attention in {dtype}'
        return Step(name, ['benchmarks/attention.py', '--json', *options], triton)

    def epoch(name: str, env: dict[str, str], preset: str, seconds: int) -> Step:
        options = (
            ['--users=10', '--max-time=3'] if rehearse else [f'--max-time={seconds}']
        )
        script = ['benchmarks/epoch.py', '--json', f'--presets={preset}']
        return Step(name, [*script, *options], env)

    kernels = tests('kernel tests', triton, KERNELS, '-k', 'TestKernels or TestCard')
    training = f'{TRAINING}::test_a_model_trains_on_the_gpu_and_loads_on_the_cpu'
    if rehearse:
        # Compiled, as Triton 3.6's interpreter fails with NumPy 2.4.
        one = f'{KERNELS}::test_compiles_for_an_h100[fp32-forward]'
        kernels = tests('a kernel compiles', triton, one)
        training = f'{TRAINING}::test_a_model_trains_and_loads_without_a_card'
    trainings = [
        tests('training tests, HSAL_TRITON=1', triton, training),
        tests('training tests, HSAL_TRITON=0', plain, training),
    ]
    steps = [
        (200, [kernels, *trainings]),
        (250, [attention('float32')]),
        (310, [epoch('epoch, HSAL_TRITON=1', triton, 'timeline', 15)]),
        (400, [epoch('epoch of paper, HSAL_TRITON=1', triton, 'paper', 45)]),
        (430, [epoch('epoch, HSAL_TRITON=0', plain, 'timeline', 15)]),
    ]
    # The CPU's kernels take no bfloat16.
    return steps if rehearse else [*steps, (455, [attention('bfloat16')])]


def run(steps: list[Step], seconds: float) -> list[Outcome]:
    """Runs the steps side by side, and stops those that take longer than `seconds`."""
    deadline, outcomes = time.monotonic() + seconds, []
    with ExitStack() as stack:
        running = [stack.enter_context(_started(step)) for step in steps]
        for step, (process, log) in zip(steps, running):
            try:
                code = process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                code = None
            log.seek(0)
            output = log.read().decode(errors='replace')
            outcomes.append(Outcome(step.name, _status(code, output), output))
    return outcomes


@contextmanager
def _started(step: Step) -> Iterator[tuple[subprocess.Popen, IO[bytes]]]:
    path = os.pathsep.join(filter(None, [str(ROOT), os.getenv('PYTHONPATH')]))
    with TemporaryFile('a+b') as log:
        process = subprocess.Popen(
            [sys.executable, '-u', *step.arguments],
            cwd=ROOT,
            env=os.environ | {'PYTHONPATH': path} | step.env,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield process, log
        finally:
            with suppress(ProcessLookupError):  # With its loader's workers.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _status(code: int | None, output: str) -> str:
    if code is None:
        return 'stopped at its deadline'
    # A test that was skipped has shown nothing.
    return 'failed' if code or re.search(r'\d+ skipped', output) else 'passed'


def figures(outcome: Outcome) -> Iterator[tuple[str, str, str, bool]]:
    """What a benchmark measured: its name, figure and goal, and whether that is met."""
    for line in re.findall(r'^\{"preset".*\}$', outcome.output, re.MULTILINE):
        row = json.loads(line)
        name = f'{outcome.name}: `{row["preset"]}`'
        if 'events' in row:
            goal, seconds = EPOCH_GOALS[row['preset']], row['seconds']
            figure = f'{seconds:.2f} s for {row["events"]:,} events ({row["method"]})'
            yield name, figure, f'under {goal} s', seconds < goal
            continue
        for key, unit, scale in [('seconds', 'ms', 1e3), ('bytes', 'MB', 1e-6)]:
            plain, fused = (scale * x for x in row[key])
            figure = (
                f'{plain / fused:.2f}: {plain:,.2f} {unit} plain, {fused:,.2f} fused'
            )
            yield (
                name,
                figure,
                f'{ATTENTION_GOAL} or more',
                plain >= ATTENTION_GOAL * fused,
            )


def as_markdown(heading: str, outcomes: list[Outcome], judge: bool) -> str:
    lines = [heading, '', '| Step | Outcome |', '| --- | --- |']
    for name, status, output in outcomes:
        counts = re.findall(r'\d+ (?:passed|failed|skipped)', output[-200:])
        tally = f' ({", ".join(counts)})' if counts else ''
        lines.append(f'| {name} | {status}{tally} |')
    lines += ['', '| Benchmark | Measured | Goal on a GPU | Met |', '| --- ' * 4 + '|']
    for outcome in outcomes:
        for name, figure, goal, is_met in figures(outcome):
            met = ('yes' if is_met else 'no') if judge else 'not judged'
            lines.append(f'| {name} | {figure} | {goal} | {met} |')
    for name, status, output in outcomes:
        if status != 'passed':
            lines += ['', f'## {name}: {status}', '', '````', output[-6000:], '````']
    return '\n'.join(lines) + '\n'


def main() -> int:
    started = time.time()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('--rehearse', action='store_true', help='small, on the CPU')
    parser.add_argument('--out', type=Path, default=ROOT / 'build' / 'gpu-check.md')
    args = parser.parse_args()
    if missing := [name for name in NEEDED if find_spec(name) is None]:
        parser.error(
            f'this Python lacks {", ".join(missing)}: benchmarks/README.md says how to '
            f'bring wheels to a machine that reaches no package index'
        )
    # Imported only now, so that all that is missing is named at once.
    sys.path.insert(0, str(ROOT))
    import torch
    from real_data import hardware

    if args.rehearse:
        os.environ['CUDA_VISIBLE_DEVICES'] = ''
        title = 'A rehearsal on the CPU: no figure here is that of a GPU'
    elif torch.cuda.is_available():
        os.environ['HSAL_TEST_GPU'] = '1'
        title = torch.cuda.get_device_name()
    else:
        parser.error('torch sees no CUDA card; --rehearse tries the steps without one')
    os.environ.pop('TRITON_INTERPRET', None)
    args.out.parent.mkdir(parents=True, exist_ok=True)

    outcomes: list[Outcome] = []
    stages = plan(args.rehearse)
    total = sum(len(steps) for _, steps in stages)
    for deadline, steps in stages:
        print(*(step.name for step in steps), sep='; ', file=sys.stderr)
        outcomes += run(steps, deadline - (time.time() - started))
        passed = sum(outcome.status == 'passed' for outcome in outcomes)
        heading = (
            f'# {title}\n\n{hardware()}, torch {torch.__version__}. {passed} of '
            f'{total} steps passed, in {time.time() - started:.0f} s.'
        )
        text = as_markdown(heading, outcomes, judge=not args.rehearse)
        args.out.write_text(text, encoding='utf-8')
    print(f'{text}\nWrote {args.out}')
    return int(passed < total)


if __name__ == '__main__':
    sys.exit(main())
