"""What must hold from one process to the next."""

import os
import signal
import subprocess
import sys

import pytest
import shop
from lightning.pytorch.callbacks import LambdaCallback
from pandas.testing import assert_frame_equal

from torch_geometric_hsal import Recommender

pytestmark = pytest.mark.skipif(os.name != 'posix', reason='needs POSIX signals')


def run(code, folder):
    tests = os.path.dirname(shop.__file__)
    start = f'import sys; sys.path.append({tests!r})\n'
    start += 'from torch_geometric_hsal import Recommender\n'
    command = [sys.executable, '-c', start + code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.slow
def test_a_new_process_gives_the_same_recommendations(tmp_path):
    expected = ''
    for kind in ('timeline', 'paper'):
        shop.trained(kind).save(tmp_path / kind)
        for who in ({}, {'history': ['i1', 'i2']}):
            expected += shop.trained(kind).recommend(**who).to_csv()
    code = """
for kind in ('timeline', 'paper'):
    for who in ({}, {'history': ['i1', 'i2']}):
        print(Recommender.load(kind).recommend(**who).to_csv(), end='')
"""
    done = run(code, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout == expected


# The system kills the process, with no clean-up, as a file grows past the limit.
KILL_WHILE_WRITING = """
import resource, signal
def limit_files(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
"""


@pytest.mark.slow
def test_a_process_killed_while_saving_leaves_the_earlier_file(tmp_path):
    shop.trained().save(tmp_path / 'model')
    before = (tmp_path / 'model').read_bytes()
    code = """
model = Recommender.load('model')
model.append({'user': ['new'], 'item': ['new'], 'time': [0]})
limit_files(50_000)
model.save('model')
"""
    assert run(KILL_WHILE_WRITING + code, tmp_path).returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in tmp_path.glob('.*.partial')] == [50_000]
    assert (tmp_path / 'model').read_bytes() == before
    Recommender.load(tmp_path / 'model').save(tmp_path / 'model')


@pytest.mark.slow
def test_a_process_killed_while_writing_a_checkpoint_resumes_from_the_last(tmp_path):
    unbroken = shop.untrained(max_epochs=3).fit(*shop.tables())
    code = """
import shop
from lightning.pytorch.callbacks import LambdaCallback
def limit(trainer, task):
    if trainer.current_epoch == 1:
        limit_files(50_000)
callbacks = [LambdaCallback(on_train_epoch_end=limit)]
shop.untrained(max_epochs=3).fit(*shop.tables(), checkpoint='run', callbacks=callbacks)
"""
    assert run(KILL_WHILE_WRITING + code, tmp_path).returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in tmp_path.glob('.*.partial')] == [50_000]
    epochs = []
    note = LambdaCallback(
        on_train_epoch_end=lambda x, _: epochs.append(x.current_epoch)
    )
    resumed = shop.untrained(max_epochs=3)
    resumed.fit(*shop.tables(), checkpoint=tmp_path / 'run', callbacks=[note])
    assert epochs == [1, 2]
    assert_frame_equal(resumed.recommend(), unbroken.recommend())
