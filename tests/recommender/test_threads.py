import copy
import pickle
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from shop import tables, trained

from torch_geometric_hsal import Recommender

EVENTS, ITEMS = tables()
END = EVENTS['time'].max()
NUM_PAIRS = 24


def add_pair(model, name):
    """One change: a new user takes two new items."""
    items = [f'{name} a', f'{name} b']
    model.append({'user': [name] * 2, 'item': items, 'time': [END + 1, END + 2]})


def count_pairs(events, items):
    """Fails unless the tables hold whole changes."""
    added = events[len(EVENTS) :]
    assert set(added['user'].value_counts()) <= {2}
    assert set(added['item']) == set(items) - set(ITEMS['item'])
    return len(added) // 2


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_appends_from_four_threads_are_all_kept_and_seen_whole(kind, tmp_path):
    model = copy.deepcopy(trained(kind))
    names = [f'new {k}' for k in range(NUM_PAIRS)]

    def save():
        model.save(tmp_path / 'model')
        saved = Recommender.load(tmp_path / 'model')
        return count_pairs(saved.events, saved.items['item'])

    def recommend():
        listed = model.recommend(['u1'], k=1000, min_support=1)['item']
        new = listed[listed.str.startswith('new')].str[:-2]
        assert set(new.value_counts()) <= {2}
        return new.nunique()

    def watch(look, jobs):
        counts = [look()]
        while not all(job.done() for job in jobs):
            counts.append(look())
            wait(jobs, timeout=0.02)  # Or it would starve the writers.
        return [*counts, look()]

    with ThreadPoolExecutor(4) as writers, ThreadPoolExecutor(2) as readers:
        jobs = [writers.submit(add_pair, model, name) for name in names]
        watchers = [readers.submit(watch, look, jobs) for look in (save, recommend)]
        for job in jobs:
            job.result()
        for counts in (watcher.result() for watcher in watchers):
            assert counts == sorted(counts) and counts[-1] == NUM_PAIRS
    assert count_pairs(model.events, model.items['item']) == NUM_PAIRS


def test_a_copy_goes_its_own_way():
    model = pickle.loads(pickle.dumps(trained()))
    add_pair(model, 'new')
    assert (len(model.events), len(trained().events)) == (len(EVENTS) + 2, len(EVENTS))
