"""Runs the study behind docs/results.md, and draws its tables.

    python benchmarks/run_study.py --data FOLDER [--questions NAME...] [--sets NAME...]

It takes several hours on two cores. Each run has one thread and a process of its
own, and leaves a row in the results file. Runs that the file holds are skipped, so an
interrupted study goes on where it was: in the longest runs, from their last epoch.
Budgets in seconds are fair only on one kind of machine, with nothing else to do: to
repeat the study on yours, name a new file. The pages are then drawn from that file, and
`git diff` shows where your figures differ.
"""

import argparse
import multiprocessing
import subprocess
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from real_data import FILES, add_data_option
from rivals import HERE, rectools_python
from study import report, rows
from study.plan import QUESTIONS, run_keys
from study.runs import run


def set_of(key: rows.Row) -> str:
    return key['data'] if key['generator'] is None else 'synthetic'


def current_commit() -> str:
    """Marked if the code has changed since. New results and pages do not count."""

    def git(*words: str) -> str:
        return subprocess.check_output(['git', *words], cwd=HERE, text=True).strip()

    changes = git('status', '--porcelain', '--', ':/*.py')
    return git('rev-parse', '--short', 'HEAD') + '-dirty' * bool(changes)


def run_all(keys: list[rows.Row], args: argparse.Namespace) -> bool:
    """Stores a row for each run as it ends, and returns whether all succeeded."""
    commit = current_commit()
    if any(key['model'] in ('SASRec', 'EASE') for key in keys):
        rectools_python()  # Installs it now, and not beside a timed run.
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(['__main__'])  # The imports are then made once.
    pool = ProcessPoolExecutor(args.jobs, context, max_tasks_per_child=1)
    checkpoints = args.results.with_suffix('.checkpoints')
    try:
        futures = {pool.submit(run, key, args.data, checkpoints): key for key in keys}
        for count, future in enumerate(as_completed(futures), start=1):
            name = '{model} on {data}, seed {seed}'.format(**futures[future])
            if error := future.exception():  # The other runs are still worth having.
                traceback.print_exception(error)
            else:
                rows.append(args.results, {'commit': commit} | future.result())
            print(
                f'{count} of {len(keys)}: {name}{", FAILED" * bool(error)}', flush=True
            )
    finally:
        pool.shutdown(cancel_futures=True)
    return not any(future.exception() for future in futures)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add_data_option(parser, required=False)
    add(
        '--questions',
        nargs='*',
        choices=QUESTIONS,
        default=list(QUESTIONS),
        help='with none, it only draws the report',
    )
    add('--sets', nargs='+', choices=[*FILES, 'synthetic'], help='only these')
    add('--jobs', type=int, default=2, help='runs side by side: one for each core')
    add('--results', type=Path, default=HERE / 'results' / 'study.jsonl')
    args = parser.parse_args()

    done = rows.read(args.results)
    keys = [key for key in run_keys(args.questions) if not rows.find(done, key)]
    if args.sets:
        keys = [key for key in keys if set_of(key) in args.sets]
    if args.data is None and any(key['generator'] is None for key in keys):
        parser.error('name the folder of the real data sets with --data or HSAL_DATA')
    if keys and not run_all(keys, args):
        sys.exit('Some runs failed. The same command tries them again.')
    for path, text in report.filled_pages(rows.read(args.results), HERE.parent).items():
        path.write_text(text, encoding='utf-8')


if __name__ == '__main__':
    main()
