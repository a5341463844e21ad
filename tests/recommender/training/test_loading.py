import threading
from itertools import chain

import pytest
import torch
from checks import threads
from lightning.pytorch.callbacks import LambdaCallback
from shop import tables, untrained
from torch.testing import assert_close

from torch_geometric_hsal import (
    CandidateSampler,
    NextItemLoader,
    TimelineSampler,
    build_graph,
    leave_one_out,
)
from torch_geometric_hsal.recommender.training.loading import Prefetcher


def loader_threads():
    return [x for x in threading.enumerate() if x.name.startswith('loader')]


def epochs(num_threads, batch_size):
    """The targets and the negatives of two epochs, while another user draws too."""
    data, targets = leave_one_out(build_graph(*tables())[0]).train
    loader = NextItemLoader(
        *(data, TimelineSampler(data), targets, batch_size, True),
        candidates=CandidateSampler(data, num_negatives=8),
        generator=torch.Generator(),
    )
    prefetcher, drawn = Prefetcher(loader), []
    torch.manual_seed(0)
    with threads(num_threads):
        for batch in chain(prefetcher, prefetcher):
            drawn += [batch['user'].input_id, batch.negatives.item, torch.rand(1)]
    assert len(drawn) == 6 * len(loader)
    return [x.tolist() for x in drawn]


@pytest.mark.parametrize('batch_size', [100, 1000])
def test_threads_change_no_batch_and_epochs_differ(batch_size):
    drawn = epochs(1, batch_size)
    assert drawn == epochs(2, batch_size) == epochs(3, batch_size)
    assert drawn[1] != drawn[len(drawn) // 2 + 1]


def test_two_threads_train_what_one_does():
    tables_of = []
    for count in (1, 2, 2):
        with threads(count):
            model = untrained().fit(*tables(), max_steps=4, precision='64-true')
        tables_of.append(model.network.table)
    assert_close(tables_of[0], tables_of[1], atol=1e-5, rtol=0)
    assert tables_of[1].equal(tables_of[2])


@pytest.mark.parametrize('limit', [{}, {'max_steps': 3}, {'limit_train_batches': 5}])
def test_the_threads_are_shared_out_and_given_back(limit):
    seen = []
    watch = LambdaCallback(
        on_train_batch_start=lambda *_: seen.append(torch.get_num_threads())
    )
    with threads(4):
        untrained(batch_size=128).fit(*tables(), callbacks=watch, **limit)
        assert (seen[0], torch.get_num_threads()) == (2, 4)
    assert min(seen) == 2 and not loader_threads()


def test_a_failed_training_gives_the_threads_back():
    fail = LambdaCallback(on_train_batch_end=lambda *_: 1 / 0)
    with threads(2):
        with pytest.raises(ZeroDivisionError):
            untrained().fit(*tables(), callbacks=fail)
        assert torch.get_num_threads() == 2 and not loader_threads()
