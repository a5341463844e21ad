"""The jobs of `against.py` that time whole commands, each in a tree of the package."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Figures = dict[str, float]

FILES = {
    'goodbooks': ('ratings.csv', 'books.csv'),
    'amazon-books': ('events.csv*', 'items.csv*'),
    'ml-1m': ('ratings.*', 'movies.dat'),
}
#: Trains for too short a time to count, but uses the kernels that a whole fit does.
_BRIEFLY = ('--max-time', '0.001')


def _seconds(command: list[str | Path], tree: Path, **variables: str) -> float:
    environment = os.environ | {'PYTHONPATH': str(tree)} | variables
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=tree, env=environment, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f'{done.stdout}{done.stderr}{tree} failed in {seconds:.0f} s')
    print(tree.name, (done.stderr or done.stdout).splitlines()[-1], file=sys.stderr)
    return seconds


def _fit(tree: Path, folder: Path, name: str, *options: str) -> float:
    events, items = (next((folder / name).resolve().glob(x)) for x in FILES[name])
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, '-m', 'torch_geometric_hsal.cli', 'fit', events]
        command += ['--items', items, '--out', Path(scratch, 'model'), *options]
        return _seconds(command, tree, XDG_CACHE_HOME=scratch)


def fit(tree: Path, folder: Path, name: str) -> Figures:
    """`hsal fit` with its defaults, from start to end, with its kernels compiled."""
    _fit(tree, folder, name, *_BRIEFLY)
    return {f'hsal fit on {name}, s': _fit(tree, folder, name)}


def compiling(tree: Path, folder: Path) -> Figures:
    """How much longer the first `hsal fit` on a machine takes than the second."""
    with tempfile.TemporaryDirectory() as name:
        copy, package = Path(name), 'torch_geometric_hsal'
        kernels = shutil.ignore_patterns('*.nbc')
        shutil.copytree(tree / package, copy / package, ignore=kernels)
        first, second = (_fit(copy, folder, 'goodbooks', *_BRIEFLY) for _ in range(2))
    return {'compiling, s': first - second}


def tests(tree: Path, folder: Path) -> Figures:
    """`make test`, in the tree's own environment, which is installed first."""
    subprocess.run(['make', '.venv/installed'], cwd=tree, check=True)
    command: list[str | Path] = ['make', 'test']
    return {'make test, s': _seconds(command, tree, HSAL_DATA=str(folder.resolve()))}
