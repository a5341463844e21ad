"""Measures an earlier commit beside the working tree, in turns, on the same cores.

    python benchmarks/against.py COMMIT --data FOLDER [--jobs JOB ...]

In place of a commit, name a folder that holds the package. Only public names are used.
The jobs that run whole commands take minutes a turn, and run only if they are named.
"""

import argparse
import gc
import inspect
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import whole_commands
from whole_commands import Figures

ROOT = Path(__file__).resolve().parents[1]


@cache
def _split(folder: Path) -> Any:
    from torch_geometric_hsal import build_graph, leave_one_out, read_events, read_items

    events, items = (folder / 'goodbooks' / x for x in ('ratings.csv', 'books.csv'))
    # Where a commit can use ratings and words, it pays for them.
    is_rich = 'content' in inspect.signature(build_graph).parameters
    events = read_events(events, **({'include': ['rating']} if is_rich else {}))
    options = {'content': True, 'feedback': True} if is_rich else {}
    return leave_one_out(build_graph(events, read_items(items), **options)[0])


def training(folder: Path, _: Path) -> Figures:
    """A few steps of each preset on goodbooks, without validation."""
    from torch_geometric_hsal import Recommender

    split, figures = _split(folder), {}
    split = split._replace(val=split.val._replace(targets=split.val.targets[:0]))
    for preset, steps in [('timeline', 60), ('paper', 60)]:
        model = Recommender(preset, progress=False).fit_split(split, max_steps=steps)
        figures[f'a target of {preset}, µs'] = 1e6 / model.training.targets_per_second
    return figures


def _write_models(folder: Path, scratch: Path) -> None:
    """Speed and memory do not depend on the weights, so it trains for one step."""
    from torch_geometric_hsal import Recommender, read_events, read_items

    events = read_events(next(folder.glob('ml-1m/ratings.*')))
    items = read_items(folder / 'ml-1m' / 'movies.dat')
    for name, size in [('whole', len(events)), ('tiny', 500)]:
        model = Recommender(progress=False)
        model.fit(events[:size], items, max_steps=1, limit_val_batches=0)
        model.save(scratch / name)


@cache
def _model(scratch: Path) -> Any:
    from torch_geometric_hsal import Recommender

    return Recommender.load(scratch / 'whole')


def serving(_: Path, scratch: Path) -> Figures:
    """Requests to a model of ML-1M."""
    model = _model(scratch)
    users, items = model.ids.user.raw[::200], model.ids.item.raw
    histories = [items[k::71][:50] for k in range(len(users))]

    def median(call: Callable[[Any], Any], inputs: Any) -> float:
        durations = []
        for value in inputs:
            start = time.perf_counter()
            call(value)
            durations.append(1e3 * (time.perf_counter() - start))
        return statistics.median(durations)

    return {
        'one user, ms': median(lambda user: model.recommend([user]), users),
        'one history, ms': median(lambda x: model.recommend(history=x), histories),
        '1,000 users, ms': median(model.recommend, [model.ids.user.raw[:1000]]),
    }


def memory(_: Path, scratch: Path) -> Figures:
    """What a loaded model of ML-1M that has served a request adds to a process.

    A tiny model goes first, so that libraries and kernels do not count.
    """
    import psutil

    from torch_geometric_hsal import Recommender

    models, resident = [], []
    for name in ('tiny', 'whole'):
        models.append(Recommender.load(scratch / name))
        models[-1].recommend(models[-1].ids.user.raw[:1])
        gc.collect()
        resident.append(psutil.Process().memory_info().rss / 1e6)
    return {'a model in service, MB': resident[1] - resident[0]}


JOBS = {job.__name__: job for job in (training, serving, memory)}
COMMANDS = {
    **{x: partial(whole_commands.fit, name=x) for x in whole_commands.FILES},
    'compiling': whole_commands.compiling,
    'tests': whole_commands.tests,
}


def _worker(tree: Path) -> ProcessPoolExecutor:
    """A process that imports the package from `tree`."""
    context = multiprocessing.get_context('spawn')
    return ProcessPoolExecutor(1, context, _import_from, (tree,))


def _import_from(tree: Path) -> None:
    sys.path.insert(0, str(tree))


def _checkout(commit: str) -> Path:
    """The commit's package, in a folder that is kept for its compiled kernels."""
    if Path(commit).is_dir():
        return Path(commit).resolve()
    git = ['git', '-C', str(ROOT)]
    name = subprocess.check_output([*git, 'rev-parse', commit], text=True).strip()
    tree = ROOT / 'build' / 'commits' / name
    if not tree.exists():
        archive = subprocess.check_output([*git, 'archive', name])
        tree.mkdir(parents=True)
        subprocess.run(['tar', '-x', '-C', tree], input=archive, check=True)
    return tree


def _report(turns: list[list[Figures]]) -> None:
    for figure in turns[0][0]:
        pairs = [(one[figure], other[figure]) for one, other in turns]
        old, new = map(statistics.median, zip(*pairs))
        ratio = statistics.median(b / a for a, b in pairs)
        print(f'{figure:<28}{old:10.1f}{new:10.1f}{ratio:14.2f}', flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('commit')
    parser.add_argument('--data', type=Path, default=os.getenv('HSAL_DATA'))
    parser.add_argument(
        '--jobs', nargs='+', choices=JOBS | COMMANDS, default=list(JOBS)
    )
    parser.add_argument('--turns', type=int, default=5)
    args = parser.parse_args()
    trees = [_checkout(args.commit), ROOT]

    print(f'{"median":<28}{"before":>10}{"now":>10}{"now / before":>14}')
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (args.data, Path(scratch))
        if {'serving', 'memory'} & {*args.jobs}:
            # Every later release opens the earlier's files.
            with _worker(trees[0]) as worker:
                worker.submit(_write_models, *inputs).result()
        for name in args.jobs:
            if name in COMMANDS:
                job = partial(COMMANDS[name], folder=args.data)
                _report([list(map(job, trees)) for _ in range(args.turns)])
                continue
            job = JOBS[name]
            with _worker(trees[0]) as before, _worker(trees[1]) as now:
                # The first turn warms up, except for memory, which needs a new process.
                turns = [
                    [worker.submit(job, *inputs).result() for worker in (before, now)]
                    for _ in range(1 if job is memory else 1 + args.turns)
                ]
            _report(turns[-args.turns :])


if __name__ == '__main__':
    main()
