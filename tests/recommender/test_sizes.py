"""Huge settings and edited files are refused at once, and what fits is not."""

import io
import json
from dataclasses import fields
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import psutil
import pytest
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.candidates.built_in import BUILT_IN
from torch_geometric_hsal.data import Schema
from torch_geometric_hsal.recommender import Settings
from torch_geometric_hsal.recommender.memory import _memory, count_weights
from torch_geometric_hsal.recommender.network import Network

EVENTS = tables()[0][:200]
SIZES = ['hidden_channels', 'num_layers', 'max_items_per_user']


@pytest.fixture
def edited(tmp_path):
    """Loads a model whose member was changed, and which was packed anew."""

    def load(name, change):
        trained().save(file := tmp_path / 'model')
        with ZipFile(file) as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        if name.endswith('.json'):
            change(document := json.loads(members[name]))
            members[name] = json.dumps(document)
        else:
            members[name] = change(members.get(name))
        with ZipFile(file, 'w', ZIP_DEFLATED, compresslevel=1) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return Recommender.load(file)

    return load


@pytest.mark.parametrize('name', [*SIZES, 'num_candidates'])
@pytest.mark.parametrize('value', [2**31 - 1, 2**62])
def test_a_setting_too_large_for_memory_is_refused(name, value):
    with pytest.raises(ValueError, match=f'{name}={value}.* GB of memory'):
        untrained(**{name: value}).fit(EVENTS)


def test_large_settings_that_cost_nothing_still_train():
    names = ['max_sequels', 'run_length', 'max_takers', 'num_negatives', 'batch_size']
    names += ['patience', 'validations_per_epoch', 'seed', 'history_memory']
    model = untrained(**dict.fromkeys(names, 2**31 - 1), max_epochs=10**15)
    assert len(model.fit(EVENTS, max_steps=1).recommend(history=['i1'])) == 10


@pytest.mark.parametrize('preset', ['timeline', 'paper'])
@pytest.mark.parametrize('cap', [-1, 0, 1, 500])
@pytest.mark.parametrize('fusion', ['sum', 'attention'])
def test_the_count_of_weights_is_a_close_lower_bound(preset, cap, fusion):
    given = {'max_items_per_user': cap, 'fusion': fusion, 'sequels': False}
    settings = Settings.of(preset, **given)
    actual = sum(x.numel() for x in Network(settings, Schema(), 1, 9).parameters())
    assert actual / 2 < count_weights(settings, 9) <= actual


@pytest.mark.parametrize('name', SIZES)
@pytest.mark.parametrize('value', [10**5, 2**62])
def test_settings_that_outgrow_the_stored_weights(edited, name, value):
    with pytest.raises(ValueError, match='damaged'):
        edited('hsal.json', lambda x: x['settings'].update({name: value}))


def test_a_request_with_too_many_candidates(edited):
    model = edited('hsal.json', lambda x: x['settings'].update(num_candidates=10**9))
    with pytest.raises(ValueError, match='GB of memory'):
        model.recommend()


def test_swap_space_that_cannot_be_read_counts_as_none(monkeypatch):
    def swap_memory():
        raise RuntimeError('PdhAddEnglishCounterW failed')

    monkeypatch.setattr(psutil, 'swap_memory', swap_memory)
    assert _memory.__wrapped__() == psutil.virtual_memory().total


@pytest.mark.parametrize('kind', BUILT_IN)
def test_every_constant_has_bounds(kind):
    for field in fields(kind):
        for value in (-1, 2**63, float('nan'), float('inf'), '1', None):
            with pytest.raises(ValueError, match=f"'{field.name}' must be"):
                kind(**{field.name: value})


@pytest.mark.parametrize(
    'name, value', [('reach', 10**9), ('num_lists', 0), ('list_decay', 1e-9)]
)
def test_an_edited_constant_reaches_no_kernel(edited, name, value):
    with pytest.raises(ValueError, match=f"'cooccurrence'.*'{name}' must.*edited"):
        edited(
            'hsal.json', lambda x: x['sources'][-1]['constants'].update({name: value})
        )


@pytest.mark.parametrize('name', ['events/user.npy', 'weights/head.alpha.npy'])
@pytest.mark.parametrize('shape', [(10**13,), (2**62, 2**62), (-1,)])
def test_an_array_that_claims_another_shape(edited, name, shape):
    header = {'descr': '<f4', 'fortran_order': False, 'shape': shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    with pytest.raises(ValueError, match='damaged'):
        edited(name, lambda _: file.getvalue() + bytes(4))


@pytest.mark.parametrize(
    'change',
    [lambda x: x.astype(str), lambda x: x + 0j, lambda x: np.append(x[1:], np.inf)],
)
def test_times_that_are_none(edited, change):
    np.save(file := io.BytesIO(), change(trained().events['time'].to_numpy()))
    with pytest.raises(ValueError, match='damaged'):
        edited('events/time.npy', lambda _: file.getvalue())


@pytest.mark.parametrize('column, value', [('series', [1]), ('position', None)])
def test_cells_that_no_item_can_have(edited, column, value):
    with pytest.raises(ValueError, match='damaged'):
        edited('items.json', lambda x: x.update({column: [value] * len(x['id'])}))


def test_a_packed_model_opens_unless_it_unpacks_without_end(edited):
    assert edited('notes', lambda _: b'').recommend().equals(trained().recommend())
    with pytest.raises(ValueError, match='damaged'):
        edited('notes', lambda _: bytes(2**28))
