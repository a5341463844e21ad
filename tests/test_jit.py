import runpy
import sys
from importlib import import_module

import pytest
from numba.core import config

SOURCE = """
from torch_geometric_hsal._jit import inner_kernel, kernel

@inner_kernel
def twice(x):
    return 2 * x

@kernel
def double(x):
    return twice(x)
"""


@pytest.mark.parametrize('writable', [True, False])
def test_kernels_run_whether_or_not_they_can_be_cached(tmp_path, monkeypatch, writable):
    (tmp_path / 'tiny.py').write_text(SOURCE)
    monkeypatch.setattr(config, 'CACHE_DIR', '')
    for variable in ('HOME', 'XDG_CACHE_HOME'):
        monkeypatch.setenv(variable, str(tmp_path / 'home'))
    if not writable:  # A file stands where each folder would be, which stops even root.
        (tmp_path / '__pycache__').touch()
        (tmp_path / 'home').touch()
    assert runpy.run_path(str(tmp_path / 'tiny.py'))['double'](21) == 42
    assert bool(list(tmp_path.rglob('*.nbc'))) == writable


@pytest.mark.parametrize('suffix', ['nbi', 'nbc'])
def test_a_cut_file_is_replaced(tmp_path, monkeypatch, suffix):
    (tmp_path / 'tiny_kernel.py').write_text(SOURCE)
    monkeypatch.setattr(config, 'CACHE_DIR', '')
    monkeypatch.syspath_prepend(tmp_path)

    def compiles():
        sys.modules.pop('tiny_kernel', None)
        double = import_module('tiny_kernel').double
        assert double(21) == 42
        return bool(double.stats.cache_misses)

    assert compiles()
    (path,) = tmp_path.rglob(f'*.{suffix}')
    path.write_bytes(path.read_bytes()[:50])
    assert [compiles(), compiles()] == [True, False]
