import importlib
import pkgutil
import sys
from pathlib import Path

import pytest
from numba.core import config
from numba.core.dispatcher import Dispatcher

import torch_geometric_hsal as package
from torch_geometric_hsal._jit import cache
from torch_geometric_hsal._jit.fingerprint import fingerprint

FILES = {
    'tiny_limits': """
from typing import NamedTuple
import numpy as np

BY_NAME, BY_MODULE, UNUSED = 1, 10, 7
TABLE = np.array([100])

class Pair(NamedTuple):
    first: int; second: int
""",
    'tiny_callee': """
import tiny_limits
from tiny_limits import BY_NAME, TABLE
from torch_geometric_hsal._jit import inner_kernel

@inner_kernel
def offset(default=1000):
    '''A docstring.'''
    return BY_NAME + tiny_limits.BY_MODULE + TABLE[0] + default
""",
    'tiny_caller': """
from tiny_callee import offset
from tiny_limits import Pair
from torch_geometric_hsal._jit import kernel

@kernel
def shift(pair):
    return pair.first + offset()

@kernel
def double(x):
    return 2 * x

def times(factor):
    return kernel(lambda x: factor * x)
""",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / f'{name}.py').write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, 'dont_write_bytecode', True)
    monkeypatch.setattr(config, 'CACHE_DIR', '')
    for variable in ('HOME', 'XDG_CACHE_HOME'):
        monkeypatch.setenv(variable, str(tmp_path / 'home'))
    return tmp_path


def new_run():
    for name in FILES:
        sys.modules.pop(name, None)
    return importlib.import_module('tiny_caller')


def call(kernel, argument):
    """The result, and whether the kernel had to be compiled."""
    return kernel(argument), bool(kernel.stats.cache_misses)


@pytest.mark.parametrize(
    ('name', 'old', 'new', 'expected'),
    [
        ('tiny_limits', '= 1, 10', '= 2, 10', (1112, True)),
        ('tiny_limits', '= 1, 10', '= 1, 20', (1121, True)),
        ('tiny_limits', '[100]', '[200]', (1211, True)),
        ('tiny_limits', 'first: int; second', 'second: int; first', (1116, True)),
        ('tiny_callee', '=1000', '=2000', (2111, True)),
        ('tiny_callee', '+ default', '- default', (-889, True)),
        ('tiny_limits', '10, 7', '10, 8', (1111, False)),
        ('tiny_callee', 'A docstring.', 'Another,\nand longer.', (1111, False)),
        ('tiny_caller', '2 * x', '3 * x', (1111, False)),
    ],
)
def test_an_edit_recompiles_the_kernels_that_it_reaches(
    folder, name, old, new, expected
):
    run = new_run()
    assert call(run.shift, run.Pair(0, 5)) == (1111, True)
    assert old in FILES[name]
    (folder / f'{name}.py').write_text(FILES[name].replace(old, new))
    run = new_run()
    assert call(run.shift, run.Pair(0, 5)) == expected


def test_closures_are_told_apart(folder):
    for compiled in (True, False):
        for factor in (2, 3):
            assert call(new_run().times(factor), 7) == (7 * factor, compiled)


@pytest.mark.parametrize('kept', [0, 0.5, 0.999])
def test_a_cut_file_is_replaced(folder, kept):
    new_run().double(1)
    (path,) = folder.rglob('*.nbc')
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert call(new_run().double, 21) == (42, True)
    assert call(new_run().double, 21) == (42, False)


def test_without_a_writable_folder(folder):
    # A file stands where each folder would be made, which stops even root.
    (folder / '__pycache__').touch()
    assert call(new_run().double, 21) == (42, True)
    assert call(new_run().double, 21) == (42, False)
    (folder / 'home').rename(folder / 'away')
    (folder / 'home').touch()
    with pytest.warns(UserWarning, match='NUMBA_CACHE_DIR'):
        assert call(new_run().double, 21) == (42, True)


def test_a_read_only_cache_is_used(folder, monkeypatch):
    monkeypatch.setattr(config, 'CACHE_DIR', str(folder / 'chosen'))
    new_run().double(1)
    (path,) = folder.glob('chosen/*/*')
    path.parent.chmod(0o555)
    assert call(new_run().double, 21) == (42, False)
    assert call(new_run().double, 0.25) == (0.5, True)
    path.parent.chmod(0o755)


@pytest.mark.parametrize(('other', 'num_files'), [(4, 1), (0.25, 2)])
def test_two_first_runs_at_once(folder, monkeypatch, other, num_files):
    replace = Path.replace

    def let_another_run_finish_first(draft, path):
        monkeypatch.setattr(Path, 'replace', replace)
        assert call(new_run().double, other) == (2 * other, True)
        return replace(draft, path)

    monkeypatch.setattr(Path, 'replace', let_another_run_finish_first)
    assert call(new_run().double, 21) == (42, True)
    assert Path.replace is replace
    assert len(list(folder.glob('__pycache__/*'))) == num_files
    assert call(new_run().double, 21) == (42, False)
    assert call(new_run().double, other) == (2 * other, False)


def test_every_kernel_of_the_package_can_be_stored():
    kernels = set()
    for found in pkgutil.walk_packages(package.__path__, f'{package.__name__}.'):
        if not found.name.endswith(('__main__', '_cuda', '_triton')):
            scope = vars(importlib.import_module(found.name)).values()
            kernels |= {x for x in scope if isinstance(x, Dispatcher)}
    stored = [x for x in kernels if isinstance(x._cache, cache.KernelCache)]
    assert stored
    assert [x for x in stored if fingerprint(x) is None] == []
    assert fingerprint(object()) is None


def test_only_a_run_that_compiles_says_so_and_only_once(folder, caplog):
    for expected in (1, 0):
        cache._announce_compiling.cache_clear()
        caplog.clear()
        new_run().double(1), new_run().double(0.5)
        assert caplog.text.count('Compiling kernels') == expected
