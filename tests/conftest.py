import os
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

# Many tests expect the CPU's exact results, and `fit` takes a GPU if it sees one.
if not os.getenv('HSAL_TEST_GPU'):
    os.environ['CUDA_VISIBLE_DEVICES'] = ''

# Each core has a worker of its own.
if os.getenv('PYTEST_XDIST_WORKER'):
    os.environ.setdefault('OMP_NUM_THREADS', '1')

# Tests press Ctrl-C, which a shell has its background jobs ignore.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests that benchmarks/gpu_check.py runs do without it.
if find_spec('hypothesis'):
    from hypothesis import HealthCheck, settings

    # No deadline: the first example pays for compiling the kernels.
    settings.register_profile(
        'seeded',
        derandomize=True,
        deadline=None,
        max_examples=30,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile('seeded')


@pytest.fixture(scope='session')
def real_data():
    if 'HSAL_DATA' not in os.environ:
        pytest.skip('HSAL_DATA does not name a folder with the real data sets')
    return Path(os.environ['HSAL_DATA'])
