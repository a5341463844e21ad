import gc
import os
import signal
from pathlib import Path

import pytest

from torch_geometric_hsal import Recommender

pytestmark = pytest.mark.usefixtures('in_library')


def test_settings_and_streams(hsal):
    sets = '--set max_epochs=1 --set votes=false --set fusion=sum --set lr=1e-2'
    result = hsal(f'fit loans.csv {sets} --seed 3 --max-time 60 --out new.hsal')
    assert result.out == ''
    assert 'Epoch' in result.err
    expected = Recommender(max_epochs=1, votes=False, lr=0.01, seed=3, max_time=60)
    assert Recommender.load('new.hsal').settings == expected.settings


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('--out missing/new.hsal', 'no folder'),
        ('--out .', 'is a folder'),
        ('--out loans.csv', 'one of the input files'),
        ('--out new.hsal --set epochs=1', "did you mean 'max_epochs'"),
        ('--out new.hsal --set progress=1', "no setting 'progress'"),
        ('--out new.hsal --set preset=paper', '--set'),
        ('--out new.hsal --set lr=fast', "'lr' must be a valid number"),
        ('--out new.hsal --set max_time=-1', "'max_time' must be greater than 0"),
        ('--out new.hsal --preset best', "'preset' must be one of"),
        ('--out new.hsal --time When', "--time names 'When'"),
        ('--out new.hsal --warm-start library.hsal --set num_layers=3', 'num_layers'),
    ],
)
def test_errors_come_before_training(refuse, arguments, message):
    assert message in refuse(f'fit loans.csv {arguments}')
    assert not Path('new.hsal').exists()


def test_warm_start_keeps_the_log_the_items_and_the_weights(hsal):
    Path('new.csv').write_text('user,item,time\nnew,4,2025-01-01\n')
    arguments = '--warm-start library.hsal --set lr=0 --no-progress --out new.hsal'
    arguments += ' --set muon=false --set dropout=0.5 --set gap_dropout=0.5'
    assert 'Epoch' not in hsal(f'fit new.csv {arguments}').err
    old, new = map(Recommender.load, ['library.hsal', 'new.hsal'])
    assert old.network.settings.muon and not new.network.settings.muon
    assert len(new.events) == len(old.events) + 1
    assert new.items.equals(old.items)
    # The items that training never meets get the others' mean.
    often = old.events['item'].value_counts().index[:50]
    rows = old.ids.item.to_index(often)
    assert new.network.table[rows].equal(old.network.table[rows])


def test_ctrl_c_keeps_the_old_model_and_fit_resumes(hsal, monkeypatch):
    def replace_then_interrupt(source, target, replace=os.replace):
        replace(source, target)
        if Path(target).name == checkpoint.name:
            signal.raise_signal(signal.SIGINT)

    command = 'fit loans.csv --set max_epochs=2 --set batch_size=512 --out library.hsal'
    before = Path('library.hsal').read_bytes()
    checkpoint = Path('library.hsal.checkpoint')
    with monkeypatch.context() as patch:
        patch.setattr(os, 'replace', replace_then_interrupt)
        assert 'hsal: interrupted' in hsal(command, 130).err
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert Path('library.hsal').read_bytes() == before

    err = hsal(command).err
    assert 'from an interrupted run' in err and 'wrote library.hsal: 2.0 epochs' in err
    assert 'Epoch 0' not in err and 'afresh' not in err
    assert not checkpoint.exists()


def test_a_mapped_log_gives_the_same_model(hsal, refuse, tmp_path):
    command = 'fit loans.csv --items books.csv --set max_epochs=1 --out mapped.hsal'
    assert 'there is no folder' in refuse(f'{command} --memory-map missing', 2)
    hsal(f'{command} --memory-map .')
    lists = [hsal(f'recommend {x}.hsal --all').out for x in ('mapped', 'library')]
    assert lists[0] == lists[1]
    gc.collect()
    assert [[*x.iterdir()] for x in tmp_path.glob('hsal-*')] == [[]]


def test_it_says_how_many_repeats_it_excludes(hsal):
    Path('plays.csv').write_text('user,item\n' + 'ann,a\nann,b\nbob,c\n' * 2)
    command = 'fit plays.csv --set max_epochs=1 --out plays.hsal'
    assert '3 of the 6 events (50%) repeat' in hsal(command).err
    assert 'repeat' not in hsal(f'{command} --set exclude_seen=false').err
