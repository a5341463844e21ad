"""Measures an earlier commit beside the working tree, in turns, on the same cores.

    python benchmarks/against.py COMMIT --data FOLDER [--jobs training serving memory]

In place of a commit, name a folder that holds the package. Only public names are used.
"""

import argparse
import gc
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
Figures = dict[str, float]


@cache
def _split(folder: Path) -> Any:
    from real_data import load

    from torch_geometric_hsal import leave_one_out

    return leave_one_out(load(folder, 'goodbooks'))


def training(folder: Path, _: Path) -> Figures:
    """A few steps of each preset on goodbooks, without validation."""
    from torch_geometric_hsal import Recommender

    split, figures = _split(folder), {}
    split = split._replace(val=split.val._replace(targets=split.val.targets[:0]))
    for preset, steps in [('timeline', 20), ('paper', 12)]:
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


def _worker(tree: Path) -> ProcessPoolExecutor:
    """A process that imports the package from `tree`."""
    context = multiprocessing.get_context('spawn')
    return ProcessPoolExecutor(1, context, _import_from, (tree,))


def _import_from(tree: Path) -> None:
    sys.path.insert(0, str(tree))


def _checkout(commit: str) -> Path:
    """The commit's package, in a folder that is kept for its compiled kernels."""
    if Path(commit).is_dir():
        return Path(commit)
    git = ['git', '-C', str(ROOT)]
    name = subprocess.check_output([*git, 'rev-parse', commit], text=True).strip()
    tree = ROOT / 'build' / 'commits' / name
    if not tree.exists():
        archive = subprocess.check_output([*git, 'archive', name])
        tree.mkdir(parents=True)
        subprocess.run(['tar', '-x', '-C', tree], input=archive, check=True)
    return tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('commit')
    parser.add_argument('--data', type=Path, default=os.getenv('HSAL_DATA'))
    parser.add_argument('--jobs', nargs='+', choices=JOBS, default=list(JOBS))
    parser.add_argument('--turns', type=int, default=5)
    args = parser.parse_args()
    trees = [_checkout(args.commit), ROOT]

    print(f'{"median":<28}{"before":>10}{"now":>10}{"now / before":>14}')
    with tempfile.TemporaryDirectory() as name:
        inputs = (args.data, Path(name))
        if args.jobs != ['training']:  # Every later release opens the earlier's files.
            with _worker(trees[0]) as worker:
                worker.submit(_write_models, *inputs).result()
        for job in map(JOBS.get, args.jobs):
            with _worker(trees[0]) as before, _worker(trees[1]) as now:
                # The first turn warms up, except for memory, which needs a new process.
                turns = [
                    [worker.submit(job, *inputs).result() for worker in (before, now)]
                    for _ in range(1 if job is memory else 1 + args.turns)
                ][-args.turns :]
            for figure in turns[0][0]:
                pairs = [(one[figure], other[figure]) for one, other in turns]
                old, new = map(statistics.median, zip(*pairs))
                ratio = statistics.median(b / a for a, b in pairs)
                print(f'{figure:<28}{old:10.1f}{new:10.1f}{ratio:14.2f}', flush=True)


if __name__ == '__main__':
    main()
