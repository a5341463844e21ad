import copy
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from shop import trained

from torch_geometric_hsal.server.schemas import RecommendRequest, SimilarRequest
from torch_geometric_hsal.server.served import WatchedModel


def with_user(name):
    model = copy.deepcopy(trained())
    return model.append(model.events[-2:].assign(user=name))


def test_no_request_fails_while_the_file_is_replaced(serve, path, wait_until):
    client, ends = serve(path), threading.Event()

    def keep_asking():
        statuses = set()
        while not ends.is_set():
            statuses.add(client.get('/recommend?user=u1').status_code)
        return statuses

    with ThreadPoolExecutor() as pool:
        asking = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for url in ('/recommend?user=first', '/recommend?user=second'):
                assert client.get(url).status_code == 404
                with_user(url.partition('=')[2]).save(path)
                wait_until(lambda url=url: client.get(url).status_code == 200)
        finally:
            ends.set()
    assert [x.result() for x in asking] == [{200}] * 3


def cut_off(path):
    path.write_bytes(path.read_bytes()[:5000])


def diverge(path):
    model = copy.deepcopy(trained())
    model.network.table.data.fill_(torch.nan)
    model.save(path)


@pytest.mark.filterwarnings('ignore:.*cannot recommend')
@pytest.mark.parametrize(
    ('spoil', 'cause'),
    [(cut_off, 'cut off'), (diverge, 'lr'), (lambda x: x.unlink(), 'No such file')],
)
def test_a_bad_file_leaves_the_old_model(path, spoil, cause, caplog):
    model = WatchedModel(path, 3)
    served, health = model.served, model.health
    spoil(path)
    model.refresh()
    model.refresh()
    assert model.served is served
    assert (model.health.status, model.health.written) == ('stale', health.written)
    assert caplog.text.count('Keeping the old model') == 1 and cause in caplog.text

    served = weakref.ref(served._model.network)
    trained().save(path)
    model.refresh()
    assert model.health.status == 'ok'
    gc.collect()
    assert served() is None


def test_it_writes_nothing(path):
    before = path.stat().st_ctime_ns
    WatchedModel(path, 3).refresh()
    assert [*path.parent.iterdir()] == [path]
    assert path.stat().st_ctime_ns == before


def test_workers_share_a_mapped_model_and_its_file_goes_with_it(path, tmp_path):
    def answers(watched):
        served = watched.served
        asked = [RecommendRequest(user='u1'), RecommendRequest(history=['i1'])]
        return [
            *map(served.recommend, asked),
            served.similar(SimilarRequest(item='i1')),
        ]

    workers = [WatchedModel(path, 3, tmp_path) for _ in range(2)]
    (old,) = tmp_path.glob('*/*.map')
    assert answers(workers[1]) == answers(WatchedModel(path, 3))

    cut_off(path)  # In place, as by `cp`.
    assert workers[0].refresh() and answers(workers[0]) == answers(workers[1])
    with_user('new').save(path)
    for worker in workers:
        assert old.exists() and worker.refresh()
        assert worker.served.recommend(RecommendRequest(user='new'))[0].items
        gc.collect()
    (new,) = tmp_path.glob('*/*.map')
    assert new != old
