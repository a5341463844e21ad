"""Each argument for Lightning works, or is refused before the first step."""

import os

import pytest
from lightning.pytorch import Trainer, callbacks
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.plugins.environments import LightningEnvironment, MPIEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities import rank_zero_only
from shop import tables, untrained
from torch.testing import assert_close

from torch_geometric_hsal.recommender.training.devices import device_args, in_cluster

EVENTS = tables()[0][:260]


def fit(settings=(), **arguments):
    """Two epochs of four batches."""
    return untrained(**{'batch_size': 50} | dict(settings)).fit(EVENTS, **arguments)


@pytest.mark.parametrize(
    'arguments, num_steps',
    [
        ({}, 8),
        ({'accumulate_grad_batches': 3}, 4),
        ({'limit_train_batches': 3}, 6),
        ({'limit_train_batches': 0.25}, 2),
        ({'max_steps': 5, 'num_sanity_val_steps': 1}, 5),
    ],
)
def test_the_rate_falls_over_the_steps_that_are_taken(arguments, num_steps):
    rates = []
    note = LambdaCallback(
        on_before_optimizer_step=lambda _, __, x: rates.append(x.param_groups[0]['lr'])
    )
    model = fit({'row_wise': True}, callbacks=note, **arguments)
    assert rates == pytest.approx(
        [
            6e-3 * k / 20 * min((1 - k / (num_steps + 1)) / 0.7, 1)
            for k in range(1, num_steps + 1)
        ]
    )
    assert len(model.training.curve) == 2


def test_clipping_reaches_rows():
    still = fit({'row_wise': True, 'lr': 0}, max_steps=1).network.table
    for limit, moves in ((1e-20, False), (1.0, True)):
        settings = {'row_wise': True, 'weight_decay': 0}
        table = fit(settings, max_steps=1, gradient_clip_val=limit).network.table
        assert table.allclose(still, rtol=0, atol=1e-7) != moves


def test_callbacks_of_kinds_that_we_add_ourselves(tmp_path, capfd):
    own = (
        callbacks.ModelCheckpoint(tmp_path),
        callbacks.TQDMProgressBar(),
        callbacks.EarlyStopping('val_ndcg@10', mode='max', stopping_threshold=-1),
    )
    assert fit({'progress': True}, callbacks=own).training.epochs == 1
    assert os.listdir(tmp_path) == ['epoch=0-step=4.ckpt']
    capfd.readouterr()
    fit({'progress': True}, callbacks=None, enable_progress_bar=False, max_steps=1)
    assert capfd.readouterr() == ('', '')


@pytest.mark.parametrize(
    'arguments, epochs',
    [({}, 3), ({'val_check_interval': 0.5}, 2.5), ({'check_val_every_n_epoch': 2}, 4)],
)
def test_patience_counts_epochs(arguments, epochs):
    model = fit({'lr': 0, 'patience': 2, 'max_epochs': 9}, **arguments)
    assert model.training.epochs == epochs


@pytest.mark.parametrize('precision', ['bf16-mixed', 64])
def test_other_precisions(precision):
    assert len(fit(precision=precision, max_steps=1).recommend(history=['i1'])) == 10


@pytest.mark.parametrize(
    'arguments, reason',
    [
        ({'precision': 'bf16-true'}, 'would convert the weights'),
        ({'precision': '16-true'}, 'would convert the weights'),
        ({'accelerator': 'mps'}, "'mps' cannot train"),
        ({'barebones': True}, 'hides the validation'),
        ({'overfit_batches': 2}, 'give limit_train_batches'),
        ({'limit_val_batches': 0.5}, 'a validation is one batch'),
        ({'devices': 2, 'use_distributed_sampler': True}, 'processes already'),
        ({'strategy': DDPStrategy()}, 'find_unused_parameters=True'),
        ({'strategy': DDPStrategy(start_method='spawn')}, 'in other processes'),
        (
            {'callbacks': callbacks.GradientAccumulationScheduler({0: 2})},
            'give accumulate_grad_batches',
        ),
    ],
)
def test_what_cannot_work_is_refused(arguments, reason):
    with pytest.raises(ValueError, match=reason):
        fit(**arguments)


@pytest.fixture
def slurm(monkeypatch, tmp_path):
    def set_variables(**values):
        for name, value in ({'JOB_ID': 7, 'JOB_NAME': 'night'} | values).items():
            monkeypatch.setenv(f'SLURM_{name}', str(value))

    monkeypatch.chdir(tmp_path)
    return set_variables


@pytest.fixture(scope='module')
def without_slurm():
    return fit(max_steps=2).network.state_dict()


@pytest.mark.parametrize(
    'variables',
    [
        {'NTASKS': 4, 'PROCID': 0},
        {'NTASKS': 4, 'NTASKS_PER_NODE': 2, 'NNODES': 2, 'STEP_ID': 0, 'PROCID': 3},
    ],
)
def test_under_slurm_one_process_trains_as_anywhere(
    variables, without_slurm, slurm, monkeypatch
):
    ranks = []
    slurm(**variables)
    monkeypatch.setattr(rank_zero_only, 'rank', variables['PROCID'])
    with open('hpc_ckpt_1.ckpt', 'w') as file:
        file.write("another job's")
    note = LambdaCallback(on_fit_start=lambda *_: ranks.append(rank_zero_only.rank))
    model = fit(max_steps=2, callbacks=note)
    assert_close(model.network.state_dict(), without_slurm, atol=0, rtol=0)
    assert model.is_main_process and ranks == [0]
    assert os.environ['SLURM_JOB_NAME'] == 'night'
    assert rank_zero_only.rank == variables['PROCID']
    with pytest.warns(UserWarning, match='nothing to learn'):
        untrained().fit(EVENTS[:1])


def test_the_tasks_of_srun_train_together_when_asked(slurm):
    slurm(NTASKS=4, PROCID=3)
    with in_cluster(device_args({'devices': 4})) as args:
        (environment,) = args['plugins']  # From a batch script, Lightning starts them.
        assert type(environment) is LightningEnvironment
    slurm(STEP_ID=0)
    with in_cluster(device_args({'devices': 2, 'num_nodes': 2})) as args:
        (tasks,) = args['plugins']
        assert (tasks.global_rank(), tasks.world_size()) == (3, 4)
    with pytest.raises(ValueError, match=r'srun started 4 tasks, but .* is 2'):
        fit(devices=2)


def test_mpi4py_without_mpi_stops_no_training(monkeypatch):
    searches = []

    def detect():
        searches.append('MPI')
        raise RuntimeError('cannot load MPI library')  # As importing mpi4py.MPI does.

    monkeypatch.setattr(MPIEnvironment, 'detect', detect)
    assert fit(max_steps=1).training.epochs > 0
    assert fit(max_steps=1, plugins=LightningEnvironment()).training.epochs > 0
    with pytest.warns(UserWarning, match='nothing to learn'):
        untrained().fit(EVENTS[:1])
    assert not searches
    with in_cluster(device_args({'devices': 2, 'logger': False})) as args:
        assert Trainer(**args).world_size == 2
