"""The trainings that `test_devices.py` has `torchrun` start, in its folder."""

import os
from contextlib import suppress

import pytest
import shop
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch.profiler import profile

from torch_geometric_hsal import (
    Recommender,
    SyntheticSeries,
    build_graph,
    leave_one_out,
)

#: With one batch an epoch and nothing drawn, how users are shared must not matter.
EXACT = {'batch_size': 1000, 'dropout': 0.0, 'gap_dropout': 0.0, 'schedule': 'constant'}
TIMED = {'max_epochs': 999, 'max_time': 0.5}
RUNS = {
    'dense': EXACT,
    'row_wise': EXACT | {'row_wise': True},
    'paper': EXACT | {'preset': 'paper'},
    'timed': TIMED | {'row_wise': True, 'muon': True, 'num_negatives': 9},
}


def split():
    return leave_one_out(build_graph(*shop.tables())[0])


class Interrupted(Exception):
    pass


def stop_in_the_second_epoch(trainer, *_):
    if trainer.current_epoch == 1:
        raise Interrupted


def main():
    results, rank = {}, os.environ['RANK']
    for name, settings in RUNS.items():
        with profile() as trace:
            model = shop.untrained(**settings).fit_split(split())
        names = {event.name() for event in trace.profiler.kineto_results.events()}
        calls = {name for name in names if 'gloo:' in name}
        curve = [ndcg for _, ndcg in model.training.curve]
        results[name] = (model.network.state_dict(), curve, sorted(calls))
    log = SyntheticSeries(num_users=500, num_items=400, num_events=9000)
    model = shop.untrained(max_epochs=1).fit(log.events, log.items)
    results['stages'] = (model.network.state_dict(), model.training.query_scale)
    torch.save(results, f'results-{rank}.pt')

    # One user has most events, so the other process has fewer targets than batches.
    events = {'user': [0] * 40 + [1] * 4, 'item': [*range(40), *range(4)]}
    model = Recommender(progress=False, batch_size=4, max_epochs=2)
    with suppress(Interrupted):
        stop = LambdaCallback(on_train_batch_start=stop_in_the_second_epoch)
        model.fit(events, checkpoint='checkpoint', callbacks=[stop])
    epochs = []
    note = LambdaCallback(
        on_train_epoch_start=lambda t, _: epochs.append(t.current_epoch)
    )
    model.fit(events, checkpoint='checkpoint', memory_map='.', callbacks=[note])
    model.metadata['epochs after resuming'] = epochs
    model.save(f'model-{rank}.hsal')

    with pytest.warns(UserWarning, match='nothing to learn'):
        model.fit({'user': [0, 1], 'item': [0, 1]})
    model.save(f'untrained-{rank}.hsal')


if __name__ == '__main__':
    main()
