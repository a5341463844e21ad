import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.reduction import ForkingPickler
from operator import attrgetter

import numpy as np
import pytest
from strategies import large_graph

from torch_geometric_hsal import leave_one_out
from torch_geometric_hsal.data.from_graph import store_of


def arrays(store):
    return [*store.index, *store.public, *store.catalogue, *store.columns.values()]


def test_every_receiver_reads_the_senders_memory():
    store = store_of(leave_one_out(large_graph(9, 20, 99)).test.data)
    before = [array.copy() for array in arrays(store)]
    received = [pickle.loads(ForkingPickler.dumps(store)) for _ in range(2)]
    for other in (store, *received):
        assert all(map(np.array_equal, arrays(other), before))
    for array in arrays(store):
        array[:] = 1
    assert all((array == 1).all() for other in received for array in arrays(other))


@pytest.mark.slow
def test_a_spawned_process_gets_the_store():
    store = store_of(large_graph(9, 20, 99))
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as pool:
        item = pool.submit(attrgetter('index.item'), store).result()
    assert np.array_equal(item, store.index.item)
