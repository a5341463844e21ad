"""Trainings that diverge, and model files whose weights are not finite."""

import copy
import os

import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from pandas.testing import assert_frame_equal
from shop import editable, tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.recommender.training import stages

EVENTS, ITEMS = tables()


@pytest.mark.parametrize(
    'kind, settings, symptom',
    [
        ('timeline', {'lr': 100}, 'loss rose'),
        ('timeline', {'lr': 1e18, 'row_wise': True}, 'not finite'),
        ('timeline', {'weight_decay': 1e18}, 'not finite'),
        ('paper', {'lr': 10}, 'loss rose'),
    ],
)
def test_a_training_that_diverges_changes_nothing(kind, settings, symptom):
    model = copy.deepcopy(trained(kind))
    model.settings = untrained(kind, **settings).settings
    with pytest.raises(ValueError, match=f"diverged, as .*{symptom}.*lower 'lr'"):
        model.fit(EVENTS[:300], ITEMS)
    assert_frame_equal(model.recommend(), trained(kind).recommend())


def test_the_closing_pass_may_diverge_too(monkeypatch):
    monkeypatch.setattr(stages, 'CLOSING_RATE', torch.inf)
    with pytest.raises(ValueError, match='diverged, as its weights are not finite'):
        untrained(max_epochs=1).fit(EVENTS[:300], ITEMS)


@pytest.mark.parametrize('validation', [0, 1])
def test_a_late_divergence_leaves_no_checkpoint(validation, tmp_path):
    def spoil(trainer, task, *_):
        if trainer.global_step == 4:
            assert os.listdir(tmp_path) == ['run']
            task.network.table.data[-1, 0] = torch.nan

    with pytest.raises(ValueError, match='diverged'):
        untrained().fit(
            EVENTS,
            checkpoint=tmp_path / 'run',
            callbacks=LambdaCallback(on_train_batch_end=spoil),
            limit_train_batches=2,
            limit_val_batches=validation,
        )
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize('value', [torch.nan, -torch.inf])
def test_stored_weights_that_are_not_finite_open_but_do_not_recommend(value, tmp_path):
    spoiled = copy.deepcopy(trained())
    spoiled.network.table.data[3, 0] = value
    spoiled.save(tmp_path / 'model')
    with pytest.warns(UserWarning, match='model: .* not finite.* log is whole'):
        model = Recommender.load(tmp_path / 'model')
    assert_frame_equal(model.events, trained().events)
    model.append(EVENTS[-1:].assign(user='new'))
    for who in ({}, {'history': []}, {'users': ['nobody'], 'on_unknown': 'ignore'}):
        with pytest.raises(ValueError, match='not finite'):
            model.recommend(**who)

    model.progress = False
    with pytest.warns(UserWarning, match='not finite.*starts afresh'):
        model.fit(model.events, model.items, warm_start=True, max_steps=1)
    assert len(model.recommend(['new'])) == 10


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_finite_weights_whose_scores_overflow_give_no_empty_list(kind):
    model = editable(trained(kind))
    for weight in model.network.parameters():
        weight.data *= 1e30
    with pytest.raises(ValueError, match='scores are not finite'):
        model.recommend()
