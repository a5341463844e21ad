"""Resuming from a checkpoint, and starting from the present weights."""

import copy
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from pandas.testing import assert_frame_equal
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender, build_graph, leave_one_out

EVENTS, ITEMS = tables()


def interrupt(model, path, epoch, events=EVENTS, number=signal.SIGINT):
    """Trains until a real signal comes, in the second step of `epoch`."""

    def send(trainer, task, batch, step):
        if (trainer.current_epoch, step) == (epoch, 1):
            signal.raise_signal(number)

    callback = LambdaCallback(on_train_batch_start=send)
    model.fit(events, ITEMS, checkpoint=path, callbacks=[callback])


def epochs_of(model, path, events=EVENTS):
    epochs = set()
    callback = LambdaCallback(
        on_train_batch_start=lambda trainer, *_: epochs.add(trainer.current_epoch)
    )
    model.fit(events, ITEMS, checkpoint=path, callbacks=[callback])
    return sorted(epochs)


@pytest.mark.parametrize(
    'kind, settings',
    [('paper', {}), ('timeline', {'validations_per_epoch': 4})],
)
def test_a_resumed_run_ends_as_an_unbroken_one(kind, settings, tmp_path):
    path, settings = tmp_path / 'run', {'max_epochs': 3} | settings
    for epoch in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            interrupt(untrained(kind, **settings), path, epoch)
    resumed = untrained(kind, **settings)
    assert epochs_of(resumed, path) == [2]
    assert os.listdir(tmp_path) == []

    unbroken = untrained(kind, **settings).fit(EVENTS, ITEMS)
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict()
    )
    assert resumed.training.epochs == 3
    seconds, curve = zip(*resumed.training.curve)
    assert curve == pytest.approx([ndcg for _, ndcg in unbroken.training.curve])
    assert list(seconds) == sorted(seconds)


def test_a_split_resumes_too_but_not_from_other_targets(tmp_path):
    split, path = leave_one_out(build_graph(EVENTS, ITEMS)[0]), tmp_path / 'run'

    def run(split, stop_at=None):
        epochs = []

        def note(trainer, _):
            if trainer.current_epoch == stop_at:
                raise KeyboardInterrupt
            epochs.append(trainer.current_epoch)

        callback = LambdaCallback(on_train_epoch_start=note)
        model = untrained().fit_split(split, checkpoint=path, callbacks=callback)
        return epochs, model.network.state_dict()

    unbroken = run(split)[1]
    with pytest.raises(KeyboardInterrupt):
        run(split, stop_at=1)
    saved = path.read_bytes()
    epochs, weights = run(split)
    assert (epochs, os.listdir(tmp_path)) == ([1], [])
    torch.testing.assert_close(weights, unbroken)

    for name in ('train', 'val'):
        path.write_bytes(saved)
        stage = getattr(split, name)
        other = split._replace(**{name: stage._replace(targets=stage.targets[1:])})
        with pytest.warns(UserWarning, match='starts afresh'):
            assert run(other)[0] == [0, 1]


def test_a_run_resumed_with_its_time_spent_keeps_what_it_learned(tmp_path):
    path, model = tmp_path / 'run', untrained(max_time=600)
    with pytest.raises(KeyboardInterrupt):
        interrupt(model, path, 1)
    saved = torch.load(path)
    saved['callbacks']['Timer']['time_elapsed']['train'] = 601.0
    torch.save(saved, path)
    assert epochs_of(model, path) == []
    assert (model.training.epochs, len(model.training.curve)) == (1, 1)


@pytest.mark.parametrize('name', ['max_epochs', 'max_time'])
def test_the_trainer_cannot_overrule_the_schedule(name):
    with pytest.raises(ValueError, match=rf'Recommender\({name}='):
        untrained().fit(EVENTS, **{name: 3})


@pytest.mark.parametrize('events, settings', [(EVENTS[1:], {}), (EVENTS, {'lr': 0.01})])
def test_another_runs_checkpoint_is_not_resumed(events, settings, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        interrupt(untrained(), tmp_path / 'run', 1)
    with pytest.warns(UserWarning, match='starts afresh'):
        assert epochs_of(untrained(**settings), tmp_path / 'run', events) == [0, 1]


def test_a_checkpoint_never_replaces_another_file(tmp_path):
    trained().save(tmp_path / 'model')
    EVENTS.to_csv(tmp_path / 'events')
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ValueError, match='is no checkpoint'):
            untrained().fit(EVENTS, checkpoint=path)
        assert path.read_bytes() == before
    with pytest.raises(FileNotFoundError, match='there is no folder'):
        untrained(max_epochs=1).fit(EVENTS, checkpoint=tmp_path / 'missing' / 'run')


def test_ctrl_c_leaves_the_recommender_and_the_handler_as_they_were():
    model, handler = copy.deepcopy(trained()), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        interrupt(model, None, 0, EVENTS[:500])
    assert signal.getsignal(signal.SIGINT) is handler
    early = LambdaCallback(setup=lambda *_, **__: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        model.fit(EVENTS[:500], callbacks=[early])
    assert signal.getsignal(signal.SIGINT) is handler
    assert model.training == trained().training
    assert_frame_equal(model.recommend(), trained().recommend())


def test_sigterm_is_no_success(tmp_path):
    with pytest.raises(SystemExit) as leaving:
        interrupt(untrained(), tmp_path / 'run', 1, number=signal.SIGTERM)
    assert leaving.value.code == 128 + signal.SIGTERM
    assert epochs_of(untrained(), tmp_path / 'run') == [1]


def test_settings_may_be_numpy_numbers(tmp_path):
    model = untrained(max_epochs=np.int64(2), lr=np.float64(0.01))
    with pytest.raises(KeyboardInterrupt):
        interrupt(model, tmp_path / 'run', 1)
    assert epochs_of(model, tmp_path / 'run') == [1]


def test_progress_is_brief_and_on_standard_error(capfd):
    untrained(progress=True).fit(EVENTS[:200])
    out, err = capfd.readouterr()
    assert out == '' and 'val_ndcg@10' in err and err.count('Epoch') < 10
    untrained().fit(EVENTS[:200])
    assert capfd.readouterr() == ('', '')


def test_a_warm_start_of_another_network_is_refused():
    model = copy.deepcopy(trained())
    model.settings = replace(model.settings, num_layers=3)
    with pytest.raises(ValueError, match='another network'):
        model.fit(EVENTS, ITEMS, warm_start=True)


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_a_warm_start_matches_weights_by_id(kind, tmp_path):
    old, start = trained(kind), {}
    old.save(tmp_path / 'model')
    model = Recommender.load(tmp_path / 'model')
    model.progress = False
    # The new ids sort first, so that every index moves.
    events = EVENTS[EVENTS['user'] != 'u5'].replace({'u7': 'a', 'u8': 'b', 'i7': 'a'})
    callback = LambdaCallback(
        on_train_start=lambda _, task: start.update(
            copy.deepcopy(task.network.state_dict())
        )
    )
    model.fit(events, ITEMS, warm_start=True, callbacks=[callback])
    assert 'u5' not in model.ids.user and 'a' in model.ids.item
    assert not model.network.table.equal(start['encoder.item_embedding.weight'])

    for name, before in old.network.state_dict().items():
        after = start[name]
        for node in ('user', 'item'):
            if name == f'encoder.{node}_embedding.weight':
                old_ids, ids = getattr(old.ids, node), getattr(model.ids, node)
                both = old_ids.raw.intersection(ids.raw)
                before, after = before[old_ids.find(both)], after[ids.find(both)]
        assert after.equal(before), name


def test_a_model_trains_on_from_its_own_log():
    model = copy.deepcopy(trained())
    model.fit(model.events, model.items, warm_start=True)
    assert_frame_equal(model.events, trained().events)
    assert_frame_equal(model.items, trained().items)
    with pytest.raises(RuntimeError, match='call fit first'):
        untrained().fit(EVENTS, warm_start=True)


@pytest.mark.parametrize(
    'settings, arguments',
    [
        ({}, {}),
        ({'lr': 0, 'patience': 1, 'max_epochs': 9}, {}),
        ({'max_time': 1e-3}, {}),
        ({}, {'max_steps': 3}),
    ],
    ids=['last epoch', 'patience', 'time', 'steps'],
)
def test_a_kept_checkpoint_holds_the_end_of_the_training(settings, arguments, tmp_path):
    arguments = arguments | {'checkpoint': tmp_path / 'run'}
    first = untrained(**settings).fit(EVENTS[:200], keep_checkpoint=True, **arguments)
    never = LambdaCallback(on_train_batch_start=lambda *_: pytest.fail('It trains'))
    second = untrained(**settings).fit(EVENTS[:200], callbacks=never, **arguments)
    assert first.training.curve and second.training.curve == first.training.curve
    assert second.training.epochs == first.training.epochs
    assert_frame_equal(second.recommend(), first.recommend(), check_exact=True)
    assert os.listdir(tmp_path) == []
