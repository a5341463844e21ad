"""Measures the models of the three MovieLens examples, as docs/results.md reports.

    python benchmarks/pyg_tasks.py [EXAMPLE ...]

Each model tries the same learning rates with seed 0. The one that validates best then
runs with two more seeds. The examples keep their data in `data/movielens`.
"""

import argparse
import io
import runpy
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean, stdev

import torch

EXAMPLES = Path(__file__).parents[1] / 'examples'
RATES = (0.01, 0.03)
#: For each example, how to pick the best figure, and the options of its models.
TASKS = {
    'rating_prediction': (min, ['--conv hsal', '--conv sage']),
    'retrieval': (max, ['']),
    'two_behaviours': (
        max,
        [f'--conv {c} --dislikes {n}' for c in ('hsal', 'sage') for n in (10, 0)],
    ),
}


def run(name: str, options: str, lr: float, seed: int) -> dict[str, float]:
    sys.argv = [name, *options.split(), f'--lr={lr}', f'--seed={seed}']
    start = time.process_time()
    with redirect_stdout(io.StringIO()):
        scope = runpy.run_path(str(EXAMPLES / f'{name}.py'), run_name='__main__')
    return scope['results'] | {'lr': lr, 'seconds': time.process_time() - start}


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument('examples', nargs='*', default=list(TASKS))
torch.set_num_threads(1)
for name in parser.parse_args().examples:
    pick, models = TASKS[name]
    for options in models:
        tries = [run(name, options, lr, seed=0) for lr in RATES]
        best = pick(tries, key=lambda result: result['val'])
        runs = [best, *(run(name, options, best['lr'], seed) for seed in (1, 2))]
        val, test, seconds = ([x[k] for x in runs] for k in ('val', 'test', 'seconds'))
        print(
            f'{name} {options}: lr {best["lr"]}, validation {mean(val):.4f}, test '
            f'{mean(test):.4f} ± {stdev(test):.4f}, baseline {best["baseline"]:.4f}, '
            f'{mean(seconds):.0f} s a run',
            flush=True,
        )
