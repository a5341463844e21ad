from dataclasses import asdict, fields

import numpy as np
import pytest

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.recommender.settings import PRESETS, Settings


def test_the_paper_preset_has_its_authors_settings():
    published = {
        'graph': 'subgraph',
        'order': 0,
        'max_items_per_user': 50,
        'max_users_per_item': 50,
        'max_new_users': 50,
        'hidden_channels': 50,
        'num_layers': 3,
        'dropout': 0.3,
        'residual': False,
        'sequels': True,
        'fusion': 'sum',
        'positional': 'sinusoidal',
        'head': False,
        'loss': 'softmax',
        'optimizer': 'adam',
        'row_wise': False,
        'lr': 1e-3,
        'weight_decay': 1e-4,
    }
    settings = asdict(Settings.of('paper').for_log(1000, 100, 10**6))
    assert {name: settings[name] for name in published} == published


def test_each_setting_is_in_one_group():
    names = [x.name for group in Settings.__bases__ for x in fields(group)]
    assert sorted(names) == sorted(asdict(Settings()))


@pytest.mark.parametrize('preset', PRESETS)
def test_settings_survive_a_dict(preset):
    settings = Settings.of(preset, seed=np.int64(3), lr=1, max_new_users=-1)
    assert Settings(**asdict(settings)) == settings != PRESETS[preset]


@pytest.mark.parametrize('sizes', [(0, 0), (1, 1), (500, 400), (10**9, 1), (1, 10**9)])
def test_a_log_of_any_size_fills_in_only_what_is_open(sizes):
    filled = asdict(Settings().for_log(*sizes, sizes[1]))
    assert {k for k, v in filled.items() if v is None} == {
        'window',
        'max_time',
        'predict',
        'time_unit',
    }
    given = {'dropout': 0.0, 'batch_size': 7, 'max_epochs': 3, 'row_wise': False}
    assert asdict(Settings(**given).for_log(*sizes, sizes[1])).items() >= given.items()


@pytest.mark.parametrize(
    ('num_targets', 'epochs'),
    [(5_000, 12), (100_000, 8), (300_000, 5), (2_000_000, 4), (50_000_000, 1)],
)
def test_a_larger_log_gets_fewer_epochs(num_targets, epochs):
    assert Settings().for_log(num_targets, num_targets // 10, 1).max_epochs == epochs


@pytest.mark.parametrize(('optimizer', 'muon'), [('adamw', True), ('adam', False)])
def test_muon_goes_with_adamw(optimizer, muon):
    assert Settings(optimizer=optimizer).for_log(1000, 100, 100).muon is muon


@pytest.mark.parametrize('name', [field.name for field in fields(Settings)])
@pytest.mark.parametrize('value', ['1', -2, float('nan'), float('inf'), [1]], ids=repr)
def test_every_setting_is_checked(name, value):
    if name == 'predict' and value in ('1', -2, [1]):  # These are kinds.
        assert Settings(predict=value).predict == ('-2' if value == -2 else '1',)
        return
    with pytest.raises(ValueError, match=f"'{name}' must be"):
        Settings.of('timeline', **{name: value})


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        ({'preset': 'fast'}, "'preset' must be one of"),
        ({'dropout': 1}, "'dropout' must be less than 1, got 1"),
        ({'num_layers': 0}, 'greater than or equal to 1, got 0'),
        ({'num_layers': 2.0}, 'valid integer'),
        ({'num_layers': True}, 'valid integer'),
        ({'num_layers': None}, 'valid integer'),
        ({'heads': 3}, 'must divide hidden_channels=64'),
        ({'head': 1}, 'valid boolean'),
        ({'fusion': 'max'}, "must be 'sum', .*'attention'"),
        ({'loss': 'bpr'}, 'needs head=False'),
        ({'preset': 'paper', 'row_wise': True}, 'touches every item'),
        ({'graph': 'subgraph'}, 'needs time_gaps=False'),
        ({'max_users_per_item': 8}, 'A timeline holds one user'),
    ],
)
def test_bad_settings_are_refused_before_training(settings, message):
    with pytest.raises(ValueError, match=message):
        Recommender(**settings)


def test_a_misspelt_setting_gets_a_hint():
    with pytest.raises(TypeError, match="'num_layer'; did you mean 'num_layers'"):
        Recommender(num_layer=2)
    with pytest.raises(TypeError, match=r"no setting 'zzz'$"):
        Recommender(zzz=2)


@pytest.mark.parametrize(
    ('changes', 'size', 'expected'),
    [
        ({}, (10**6, 4000), (3, 2, 64)),
        ({'hidden_channels': 15}, (10**6, 4000), (3, 1, 64)),
        ({'heads': 4}, (10**6, 4000), (3, 4, 64)),
        ({}, (10**6, 20_000), (2, 1, 32)),
        ({}, (10**6, 40_000), (1, 1, 32)),
        ({}, (10**5, 400), (1, 1, 32)),
        ({'num_layers': 2}, (10**6, 4000), (2, 1, 32)),
        ({'deepen': False}, (10**6, 4000), (1, 1, 32)),
    ],
)
def test_only_a_large_dense_log_is_deepened_and_only_once(changes, size, expected):
    settings = Settings.of('timeline', **changes)
    for _ in range(2):
        settings = settings.for_log(*size, num_rows=size[1])
        assert (settings.num_layers, settings.heads, settings.run_length) == expected


@pytest.mark.parametrize(
    ('num_items', 'dropout'), [(30_000, 0.5), (1000, 0.28), (10, 0.05)]
)
def test_a_sparser_log_gets_more_dropout(num_items, dropout):
    assert Settings().for_log(30_000, num_items, num_items).dropout == dropout
