import importlib
import os
import pkgutil
import subprocess
import sys
import threading

import pytest
import torch
from checks import threads
from numba.core.dispatcher import Dispatcher
from torch.utils.data import DataLoader

import torch_geometric_hsal as package
from torch_geometric_hsal import _jit
from torch_geometric_hsal._jit import count_parts, run_parts


@pytest.fixture(params=['torch threads', 'own threads'])
def two_threads(request, monkeypatch):
    if request.param == 'own threads':
        monkeypatch.setattr(_jit, '_openmp_entry', lambda: None)
    with threads(2):
        yield


def test_count_parts():
    with threads(3):
        assert [count_parts(work, 10) for work in (0, 19, 20, 999)] == [1, 1, 2, 12]


@pytest.mark.parametrize('num_parts', [1, 2, 5])
def test_results_keep_their_order(two_threads, num_parts):
    assert run_parts(lambda part: -part, num_parts) == [0, -1, -2, -3, -4][:num_parts]
    assert torch.get_num_threads() == 2


def test_parts_run_at_once(two_threads):
    barrier = threading.Barrier(2, timeout=30)
    assert sorted(run_parts(lambda _: barrier.wait(), 2)) == [0, 1]


def test_an_error_reaches_the_caller(two_threads):
    with pytest.raises(ZeroDivisionError):
        run_parts(lambda part: 1 / (part - 1), 2)


def number_the_parts(_):
    return run_parts(lambda part: part, count_parts(100, 1))


def test_forked_workers_after_threads(two_threads):
    assert number_the_parts(None) == list(range(8))
    loader = DataLoader(
        [0],
        collate_fn=number_the_parts,
        num_workers=1,
        multiprocessing_context='fork',
        timeout=60,
    )
    assert list(loader) == [[0]]


def test_the_cache_watches_every_file_whose_kernels_another_file_compiles_in():
    called = set()
    for found in pkgutil.walk_packages(package.__path__, f'{package.__name__}.'):
        if found.name.endswith(('__main__', '_cuda', '_triton')):
            continue
        scope = vars(importlib.import_module(found.name))
        for caller in (x.py_func for x in scope.values() if isinstance(x, Dispatcher)):
            for callee in map(caller.__globals__.get, caller.__code__.co_names):
                if isinstance(callee, Dispatcher):
                    called |= {callee.__module__} - {caller.__module__}
    paths = {'/'.join(name.split('.')[1:]) for name in called}
    assert 'sampler/votes' in paths
    assert paths <= set(_jit._SHARED_SOURCES)


@pytest.mark.slow
def test_kernel_without_a_cache_folder(tmp_path):
    # A file stands where each folder would be made, which stops even root.
    blocked = tmp_path / '__pycache__'
    blocked.touch()
    script = tmp_path / 'script.py'
    script.write_text(
        'from torch_geometric_hsal._jit import kernel\n'
        'double = kernel(lambda x: 2 * x)\n'
        'print(double(21), double.stats.cache_path)\n'
    )
    folders = dict.fromkeys(['HOME', 'XDG_CACHE_HOME', 'NUMBA_CACHE_DIR'], str(blocked))
    command = [sys.executable, script]
    out = subprocess.check_output(command, env=os.environ | folders, text=True)
    assert out == '42 None\n'
