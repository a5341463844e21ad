import gc
import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import torch

from torch_geometric_hsal._mapped import files_state, mapped

pytestmark = pytest.mark.skipif(os.name != 'posix', reason='needs POSIX locks')


@pytest.fixture(scope='module', autouse=True)
def quick_collections():
    """`mapped` collects garbage, which takes seconds with all that other tests left."""
    gc.freeze()
    yield
    gc.unfreeze()


def files(folder):
    return list(folder.glob('*/*'))


def build(diary, size=1000):
    with open(diary, 'a') as file:
        file.write('built\n')
    time.sleep(0.05)  # Others have asked by now.
    array = np.arange(size)
    return {
        'array': array,
        'again': array,
        'strided': array[::3],
        'empty': array[:0],
        'tensor': torch.arange(size).view(2, -1).t(),
        'weight': torch.nn.Parameter(torch.ones(size)),
        'table': pd.DataFrame({'id': pd.Categorical(['a', 'b']), 'x': [1.5, None]}),
    }


def test_the_result_is_whole_and_its_arrays_are_the_file(tmp_path):
    got, expected = mapped(tmp_path, build, tmp_path / 'a'), build(tmp_path / 'b')
    pd.testing.assert_frame_equal(got.pop('table'), expected.pop('table'))
    torch.testing.assert_close(got, expected)
    assert got['array'] is got['again'] and got['weight'].requires_grad

    (path,) = files(tmp_path)
    with path.open('r+b') as file:
        for x in (expected['array'], expected['weight'].detach().numpy()):
            file.seek(path.read_bytes().index(x.tobytes()))
            file.write(bytes(x.nbytes))
    assert not got['array'].any() and not got['weight'].any()


def test_one_builds_for_all_and_the_last_to_leave_removes_the_file(tmp_path):
    diary = tmp_path / 'diary'
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: mapped(tmp_path, build, diary), range(3)))
    assert diary.read_text() == 'built\n'
    results[0]['array'][:] = 7
    assert results[1]['array'].tolist() == list(range(1000))
    while results:
        assert len(files(tmp_path)) == 1
        results.pop()
        gc.collect()
    assert files(tmp_path) == []


DTYPES = ['Int64', 'boolean', 'category', 'str', 'string[python]', 'int64[pyarrow]']


@pytest.mark.parametrize('dtype', [*DTYPES, 'datetime64[s, UTC]'])
def test_only_equal_tables_share_a_file_whatever_was_asked_of_them(tmp_path, dtype):
    table, results = pd.DataFrame({'x': pd.Series([0, 1]).astype(dtype)}), []
    for _ in range(2):
        results.append(mapped(tmp_path, pd.DataFrame, table))
        table = results[-1]
        for part in (table['x'].array, table['x'].dtype):
            for name in ('kind', 'itemsize', 'dtype', 'index_class', '_can_hold_na'):
                getattr(part, name, None)
    assert len(files(tmp_path)) == 1
    for values in ([1, 0], [0, 0], [1, 1]):  # Categories can differ where codes do not.
        other = pd.DataFrame({'x': pd.Series(values).astype(dtype)})
        results.append(mapped(tmp_path, pd.DataFrame, other))
        pd.testing.assert_frame_equal(results[-1], other)


def test_other_arguments_or_a_changed_file_give_another_result(tmp_path):
    arrays = [np.arange(4), np.arange(4)[::-1], np.arange(4).view(float), np.ones(4)]
    copies = [mapped(tmp_path, np.copy, x) for x in arrays]
    assert [x.tolist() for x in copies] == [x.tolist() for x in arrays]
    path, read = tmp_path / 'numbers', []
    for text in ('1 2', '3 4 5'):
        path.write_text(text)
        read.append(mapped(tmp_path, np.loadtxt, path, key=files_state(path, None)))
    assert [x.tolist() for x in read] == [[1, 2], [3, 4, 5]]


def write_until_stopped(folder, on_limit):
    signal.signal(signal.SIGXFSZ, on_limit)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
    with pytest.raises(OSError, match=f'too large.*{folder.name}'):
        mapped(folder, np.arange, 10_000)


@pytest.mark.filterwarnings('ignore:.*fork')
@pytest.mark.parametrize('is_killed', [False, True])
def test_a_file_that_was_cut_off_is_never_read(tmp_path, is_killed):
    args = (tmp_path, signal.SIG_DFL if is_killed else signal.SIG_IGN)
    writer = get_context('fork').Process(target=write_until_stopped, args=args)
    writer.start()
    writer.join()
    assert writer.exitcode == -signal.SIGXFSZ * is_killed
    assert len(files(tmp_path)) == is_killed
    assert mapped(tmp_path, np.arange, 10_000)[-1] == 9_999


def test_a_failure_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match='invalid literal'):
        mapped(tmp_path, int, 'x')
    assert files(tmp_path) == []


def test_a_folder_that_is_missing_or_open_to_others_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match='there is no folder'):
        mapped(tmp_path / 'missing', np.arange, 3)
    (own := tmp_path / f'hsal-{os.getuid()}').mkdir()
    own.chmod(0o777)
    with pytest.raises(PermissionError, match='open to other users'):
        mapped(tmp_path, np.arange, 3)
