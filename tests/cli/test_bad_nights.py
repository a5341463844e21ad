"""Jobs that meet a full disk, another job, a wrong year or a diverging training."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from torch_geometric_hsal import Recommender

resource = pytest.importorskip('resource')
pytestmark = pytest.mark.usefixtures('in_library')

QUICK = '--set max_epochs=1 --set batch_size=1024 --no-progress --out library.hsal'
FIT = f'fit loans.csv {QUICK}'
UPDATE = 'update library.hsal new.csv'
WARM_START = f'fit new.csv --warm-start library.hsal {QUICK}'


@pytest.fixture(autouse=True)
def export(in_library):
    Path('new.csv').write_text('user,item,time\nnew,4,2024-01-01\n')


def files():
    return {x.name: x.read_bytes() for x in Path().iterdir() if x.suffix != '.lock'}


def users():
    return Recommender.load('library.hsal').ids.user


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, 'dont_write_bytecode', True)  # Python would keep it cut.
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ('command', 'path'),
    [
        (FIT, 'library.hsal.checkpoint'),
        (UPDATE, 'library.hsal'),
        ('recommend library.hsal --all --out new.csv', 'new.csv'),
        ('inspect loans.csv --items books.csv --write-series all.csv', 'all.csv'),
    ],
)
def test_a_full_disk_is_one_line_and_changes_no_file(hsal, command, path):
    before = files()
    with full_disk():
        err = hsal(command, 1).err
    assert err.splitlines()[-1] == f'hsal: error: {path}: File too large'
    assert 'added' not in err and files() == before


@pytest.mark.skipif(sys.platform != 'linux', reason='needs /dev/full')
def test_a_full_standard_output():
    command = [sys.executable, '-m', 'torch_geometric_hsal.cli', 'inspect', 'new.csv']
    with open('/dev/full', 'w') as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        'hsal: error: standard output: No space left on device',
    )


def test_a_failed_save_loses_no_epoch(hsal, monkeypatch):
    def save(*args, save=Recommender.save):
        with full_disk():
            save(*args)

    with monkeypatch.context() as patch:
        patch.setattr(Recommender, 'save', save)
        assert 'error: library.hsal: File too large' in hsal(FIT, 1).err
    err = hsal(FIT.replace('--no-progress', '')).err
    assert 'wrote library.hsal: 1.0 epochs' in err and 'Epoch' not in err
    assert not Path('library.hsal.checkpoint').exists()


def test_a_training_that_diverges_leaves_the_model(refuse):
    before = files()
    assert 'Training diverged' in refuse(f'{FIT} --set batch_size=64 --set lr=100')
    assert files() == before


@pytest.mark.parametrize('command', [UPDATE, WARM_START, f'fit new.csv {QUICK}'])
def test_a_far_future_time_is_refused_unless_one_insists(hsal, refuse, command):
    rows = ['a,4,2024-01-01', 'b,5,2201-01-02', 'c,6,2024-01-03']
    Path('new.csv').write_text('\n'.join(['user,item,time', *rows]))
    before, error = files(), refuse(command)
    assert "new.csv: row 3: 'b' takes '5' at 2201-01-02" in error
    assert '--allow-future' in error and files() == before
    hsal(f'{command} --allow-future')
    assert 'b' in users()


@pytest.mark.parametrize('command', [UPDATE, WARM_START, FIT])
def test_a_job_waits_for_its_turn(hsal, command, monkeypatch):
    """The other job ends once this one waits, having added a user."""
    has_turn, may_end, notes = threading.Event(), threading.Event(), []

    def other_job():
        with FileLock('library.hsal.lock'):
            has_turn.set()
            may_end.wait()
            model = Recommender.load('library.hsal')
            model.append(model.events[-1:].assign(user='other')).save('library.hsal')

    def say(note):
        notes.append(note)
        may_end.set()

    monkeypatch.setattr('torch_geometric_hsal.cli.output.say', say)
    Path('current.hsal').symlink_to('library.hsal')
    (thread := threading.Thread(target=other_job)).start()
    has_turn.wait()
    try:
        err = hsal(command.replace('library.hsal', 'current.hsal')).err
    finally:
        may_end.set()
        thread.join()
    assert notes == ['waiting for another job to finish with current.hsal']
    if command == FIT:
        assert 'kept 1 events' in err and 'other' in users()
    else:
        assert 'new' in users() and 'other' in users() and 'replaced' not in err


@pytest.mark.parametrize('command', [UPDATE, WARM_START, FIT])
def test_a_job_holds_its_turn_until_it_has_saved(hsal, command, monkeypatch):
    def save(*args, save=Recommender.save):
        save(*args)
        with pytest.raises(Timeout):
            FileLock('library.hsal.lock').acquire(blocking=False)
        saves.append(args)

    saves = []
    monkeypatch.setattr(Recommender, 'save', save)
    hsal(command)
    assert len(saves) == 1


@pytest.mark.skipif(os.name != 'posix' or os.geteuid() != 0, reason='needs root')
def test_the_owner_and_the_group_stay(hsal):
    os.chown('library.hsal', 1234, 5678)
    os.chmod('library.hsal', 0o640)
    os.remove('library.hsal.lock')
    hsal(UPDATE)
    status = os.stat('library.hsal')
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)
    assert os.stat('library.hsal.lock').st_mode & 0o777 == 0o666  # For the owner too.


@pytest.mark.parametrize('edit', [{'options': None}, {'columns': {'user': 7}}])
def test_edited_metadata_is_one_line(refuse, edit):
    model = Recommender.load('library.hsal')
    model.metadata['hsal_command'] |= edit
    model.save('library.hsal')
    assert f"metadata 'hsal_command', {next(iter(edit))!r} must" in refuse(UPDATE)
