import threading

import pytest
import torch
from checks import threads
from torch.utils.data import DataLoader

from torch_geometric_hsal import _threads
from torch_geometric_hsal._threads import count_parts, run_parts


@pytest.fixture(params=['torch threads', 'own threads'])
def two_threads(request, monkeypatch):
    if request.param == 'own threads':
        monkeypatch.setattr(_threads, '_openmp_entry', lambda: None)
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
