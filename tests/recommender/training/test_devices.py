import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import shop
import torch
from pandas.testing import assert_frame_equal
from torch.testing import assert_close

from torch_geometric_hsal import Recommender, evaluate
from torch_geometric_hsal.recommender.scorer import Scorer
from torch_geometric_hsal.recommender.training.devices import device_args

SCRIPT = Path(__file__).with_name('two_processes.py')
script = runpy.run_path(SCRIPT)


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    for kind in ('timeline', 'paper'):  # So that two processes need not compile.
        shop.trained(kind)
    folder = tmp_path_factory.mktemp('two')
    torchrun = [sys.executable, '-m', 'torch.distributed.run', '--standalone']
    subprocess.run(
        [*torchrun, '--local-addr=127.0.0.1', '--nproc-per-node=2', SCRIPT],
        cwd=folder,
        env=os.environ
        | {'PYTHONPATH': os.pathsep.join(sys.path), 'CUDA_VISIBLE_DEVICES': ''},
        check=True,
        timeout=600,
    )
    return folder


@pytest.mark.parametrize('name', script['RUNS'])
@pytest.mark.slow
def test_two_processes_keep_equal_weights_by_collectives_that_nccl_has(name, folder):
    first, second = (torch.load(folder / f'results-{k}.pt')[name] for k in (0, 1))
    assert_close(first[:2], second[:2], atol=0, rtol=0)
    allowed = {
        f'gloo:{x}' for x in ('all_reduce', 'all_gather', 'broadcast', 'barrier')
    }
    assert {'gloo:all_reduce'} <= set(first[2]) <= allowed


@pytest.mark.slow
def test_two_processes_fit_the_same_head(folder):
    first, second = (torch.load(folder / f'results-{k}.pt')['stages'] for k in (0, 1))
    assert_close(first, second, atol=0, rtol=0)
    assert first[1] is not None


@pytest.mark.parametrize('name', ['dense', 'row_wise', 'paper'])
@pytest.mark.slow
def test_two_processes_learn_what_one_does(name, folder):
    weights, curve, _ = torch.load(folder / 'results-0.pt')[name]
    split = script['split']()
    alone = shop.untrained(**script['RUNS'][name]).fit_split(split, accelerator='cpu')
    assert_close(weights, alone.network.state_dict(), atol=2e-4, rtol=0)
    alone.network.load_state_dict(weights)
    whole = evaluate(alone.score, split, stage='val', baselines=False)['hsal']['all']
    assert max(curve) == pytest.approx(whole['ndcg@10'])


@pytest.mark.slow
def test_both_processes_resume_and_only_the_first_saves(folder):
    files = {path.name for path in folder.iterdir() if path.suffix != '.pt'}
    assert files == {'model-0.hsal', 'untrained-0.hsal', f'hsal-{os.getuid()}'}
    assert not [*folder.glob('*/*.map')]
    model = Recommender.load(folder / 'model-0.hsal')
    assert (model.training.epochs, model.metadata['epochs after resuming']) == (2, [1])


@pytest.mark.parametrize('devices', [1, '1', [1], 2, [0, 1]], ids=repr)
def test_one_device_needs_no_process_group(devices):
    assert ('strategy' in device_args({'devices': devices})) == (devices in (2, [0, 1]))


def test_a_strategy_that_would_lose_the_results_is_refused():
    with pytest.raises(ValueError, match='ddp_spawn'):
        shop.untrained().fit(*shop.tables(), devices=2, strategy='ddp_spawn')


def test_loader_workers_feed_a_training():
    settings = script['RUNS']['row_wise']
    alone, fed = (
        shop.untrained(**settings).fit(*shop.tables(), num_workers=count).network
        for count in (0, 1)
    )
    assert_close(fed.state_dict(), alone.state_dict(), atol=2e-4, rtol=0)


@pytest.mark.parametrize('kind', ['timeline', 'paper'])
def test_a_step_off_the_cpu_reads_no_value_back(kind):
    """Meta tensors have no values, so whatever would wait for a GPU raises here."""
    split = script['split']()
    network = shop.untrained(kind).fit_split(split, max_steps=1).network.train()
    batch = next(iter(Scorer(network, split.train.data).loader(split.train.targets)))
    network.to('meta')(batch.to('meta')).backward()
    assert network.table.grad.is_meta


def train_and_load(path, settings):
    model = shop.untrained(**settings).fit(*shop.tables())
    model.save(path)
    loaded = Recommender.load(path)
    assert loaded.network.table.is_cpu
    assert_frame_equal(loaded.recommend(), model.recommend())


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
@pytest.mark.parametrize('settings', [{}, {'row_wise': True}, {'preset': 'paper'}])
def test_a_model_trains_on_the_gpu_and_loads_on_the_cpu(settings, tmp_path):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    train_and_load(tmp_path / 'model', settings)
    assert torch.cuda.max_memory_allocated() > before


def test_a_model_trains_and_loads_without_a_card(tmp_path):
    """`gpu_check.py --rehearse` runs it, to try all that the test above imports."""
    train_and_load(tmp_path / 'model', {'max_epochs': 1})


@pytest.mark.parametrize(
    ('built', 'card', 'given', 'expected'),
    [
        ('sm_75 sm_80 sm_86 sm_90 sm_100 sm_120', (6, 1), {}, 'cpu'),
        ('sm_75 compute_75', (7, 0), {'accelerator': 'auto'}, 'cpu'),
        ('sm_75 sm_80 sm_86 sm_90', (12, 0), {}, 'cpu'),
        ('sm_75 sm_80 sm_86 sm_90', (8, 9), {}, 'cuda'),
        ('sm_90 compute_90', (12, 0), {}, 'cuda'),
        ('sm_100 sm_120', (12, 0), {}, 'cuda'),
        ('gfx90a gfx942', (9, 4), {}, 'cuda'),
        ('sm_90', (6, 1), {'accelerator': 'cuda'}, 'cuda'),
        ('sm_90', (6, 1), {'devices': '1,'}, 'cuda'),
    ],
)
def test_a_card_is_taken_if_torch_has_kernels_for_it(
    built, card, given, expected, monkeypatch, recwarn
):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'get_arch_list', built.split)
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda _: card)
    assert device_args(given)['accelerator'] == expected
    assert any('no kernels' in str(x.message) for x in recwarn) == (expected == 'cpu')
