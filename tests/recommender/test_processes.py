"""What must hold from one process to the next."""

import os
import signal
import subprocess
import sys
from multiprocessing import get_context

import pytest
import shop
import torch
from lightning.pytorch.callbacks import LambdaCallback
from pandas.testing import assert_frame_equal

from torch_geometric_hsal import Recommender

pytestmark = pytest.mark.skipif(os.name != 'posix', reason='needs POSIX signals')


@pytest.mark.slow
def test_a_new_process_gives_the_same_recommendations(tmp_path):
    expected = ''
    for kind in ('timeline', 'paper'):
        shop.trained(kind).save(tmp_path / kind)
        for who in ({}, {'history': ['i1', 'i2']}):
            expected += shop.trained(kind).recommend(**who).to_csv()
    code = """
from torch_geometric_hsal import Recommender
for kind in ('timeline', 'paper'):
    for who in ({}, {'history': ['i1', 'i2']}):
        print(Recommender.load(kind).recommend(**who).to_csv(), end='')
"""
    command = [sys.executable, '-c', code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == expected


def limit_files():
    """The system kills the process, with no clean-up, as a file grows past 50 kB."""
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))


def assert_killed_while_writing(job, folder):
    def run():
        torch.set_num_threads(1)  # A forked process has none of the parent's threads.
        job()

    process = get_context('fork').Process(target=run, daemon=True)
    process.start()
    process.join(timeout=300)
    assert process.exitcode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in folder.glob('.*.partial')] == [50_000]


@pytest.mark.filterwarnings('ignore:.*fork')
def test_a_process_killed_while_saving_leaves_the_earlier_file(tmp_path):
    shop.trained().save(path := tmp_path / 'model')
    before = path.read_bytes()

    def job():
        model = Recommender.load(path)
        model.append({'user': ['new'], 'item': ['new'], 'time': [0]})
        limit_files()
        model.save(path)

    assert_killed_while_writing(job, tmp_path)
    assert path.read_bytes() == before
    Recommender.load(path).save(path)


@pytest.mark.filterwarnings('ignore:.*fork')
def test_a_process_killed_while_writing_a_checkpoint_resumes_from_the_last(tmp_path):
    unbroken = shop.untrained(max_epochs=3).fit(*shop.tables())

    def job():
        limit = LambdaCallback(
            on_train_epoch_end=lambda x, _: x.current_epoch == 1 and limit_files()
        )
        model = shop.untrained(max_epochs=3)
        model.fit(*shop.tables(), checkpoint=tmp_path / 'run', callbacks=[limit])

    assert_killed_while_writing(job, tmp_path)
    epochs = []
    note = LambdaCallback(
        on_train_epoch_end=lambda x, _: epochs.append(x.current_epoch)
    )
    resumed = shop.untrained(max_epochs=3)
    resumed.fit(*shop.tables(), checkpoint=tmp_path / 'run', callbacks=[note])
    assert epochs == [1, 2]
    assert_frame_equal(resumed.recommend(), unbroken.recommend())
