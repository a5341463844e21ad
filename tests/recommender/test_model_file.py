import copy
import io
import json
import os
import pickle
import stat
from datetime import date
from decimal import Decimal
from uuid import UUID
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import KINDS, tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.recommender import PRESETS, Settings

EVENTS, ITEMS = tables()


@pytest.fixture
def path(tmp_path):
    trained().save(tmp_path / 'shop.hsal')
    return tmp_path / 'shop.hsal'


def rewrite(path, name, change):
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members.get(name))
    with ZipFile(path, 'w') as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def change_header(path, change):
    rewrite(path, 'hsal.json', lambda text: json.dumps(change(json.loads(text))))


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize('kind', KINDS)
def test_all_comes_back_and_saves_to_the_same_bytes(kind, tmp_path):
    model = copy.deepcopy(trained(kind))
    model.append({'user': ['new'], 'item': ['new'], 'time': [EVENTS['time'].max()]})
    model.metadata = {'reader': {'sep': ';', 'drop': ['shelf=to-read']}}
    model.save(str(tmp_path / 'one'))
    state = torch.get_rng_state()
    loaded = Recommender.load(str(tmp_path / 'one'))
    assert torch.get_rng_state().equal(state)
    for name in ('preset', 'settings', 'training', 'metadata'):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.network.settings == model.network.settings
    assert_frame_equal(loaded.events, model.events)
    assert_frame_equal(loaded.items, model.items)
    for who in ({}, {'history': ['i1', 'new']}):
        assert_frame_equal(
            loaded.recommend(**who), model.recommend(**who), check_exact=True
        )
    loaded.save(tmp_path / 'two')
    assert (tmp_path / 'one').read_bytes() == (tmp_path / 'two').read_bytes()


@pytest.mark.parametrize(
    'ids',
    [
        ['007', 'NA', '=1+1', 'né\n"\\\x00'],
        [1, 2**62 + 1, -3, 0],
        [2**63 + 1, 2**63 + 2, 2**63 + 3, 1],
        [10**30, 10**30 + 1, -1, 0],
        np.arange(4, dtype=np.int16),
        [0.1, 1e300, -2.5, float('inf')],
        [1, '2', 2.5, (1, ('a', None))],
        [('a', np.int64(k)) for k in range(4)],
        [bytes([k, 255]) for k in range(4)],
        [UUID(int=k) for k in range(4)],
        [Decimal(k) / 10 for k in range(4)],
        [date(2020, 1, k + 1) for k in range(4)],
        pd.date_range('2020', periods=4, freq='ns'),
        pd.date_range('2020', periods=4, freq='90D', tz='Europe/Paris'),
        pd.Categorical([*'abcd']),
    ],
    ids=lambda ids: repr(ids[0]),
)
def test_ids_of_each_usual_type_survive(ids, tmp_path):
    table = {'item': ids, 'series': ids, 'group': ids, 'position': [1] * 4}
    with pytest.warns(UserWarning, match='nothing to learn'):
        model = untrained().fit({'user': ids, 'item': ids}, table)
    model.save(tmp_path / 'model')
    loaded = Recommender.load(tmp_path / 'model')
    for name in ('user', 'item', 'series', 'group'):
        before, after = (getattr(x.ids, name).raw.tolist() for x in (model, loaded))
        assert after == before and set(after) == set(ids)
        assert [*map(type, after)] == [*map(type, before)]
    assert (
        loaded.recommend(ids)['item'].tolist() == model.recommend(ids)['item'].tolist()
    )
    assert len(loaded.append({'user': ids, 'item': ids}).events) == 4


def test_what_a_file_cannot_hold_leaves_the_earlier_one(path):
    before, model = path.read_bytes(), copy.deepcopy(trained())
    model.metadata['when'] = date(2020, 1, 1)
    with pytest.raises(TypeError, match="'metadata' must be a dict that JSON can hold"):
        model.save(path)
    model.metadata.clear()
    model.append({'user': [frozenset([1])], 'item': ['i1'], 'time': [0]})
    with pytest.raises(TypeError, match='of the type frozenset'):
        model.save(path)
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


def test_saving_keeps_a_link_and_the_permissions(path):
    path.write_bytes(b'old')
    path.chmod(0o640)
    (link := path.with_name('current')).symlink_to(path)
    trained().save(link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert Recommender.load(path).training == trained().training


@pytest.mark.skipif(os.name != 'posix', reason='needs modes')
def test_new_files_are_their_owners_alone(path):
    checkpoint, folder = path.with_name('checkpoint'), path.parent
    options = {'checkpoint': checkpoint, 'keep_checkpoint': True, 'memory_map': folder}
    model = untrained(max_epochs=1).fit(EVENTS, **options)
    files = [path, checkpoint, *folder.glob('*/*.map')]
    assert [stat.S_IMODE(x.stat().st_mode) for x in files] == [0o600] * 3
    del model  # It held the mapped file.


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match='there is no folder'):
        trained().save(tmp_path / 'missing' / 'model')
    with pytest.raises(IsADirectoryError, match='it is a folder'):
        trained().save(tmp_path)
    with pytest.raises(FileNotFoundError):
        Recommender.load(tmp_path / 'missing')
    with pytest.raises(RuntimeError, match='call fit first'):
        untrained().save(tmp_path / 'model')


def test_a_file_cut_anywhere_says_so(path):
    whole = path.read_bytes()
    for size in [
        0,
        1,
        4,
        35,
        *range(100, len(whole), len(whole) // 20),
        len(whole) - 1,
    ]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r'shop\.hsal .*cut off'):
            Recommender.load(path)


def test_a_flipped_bit_is_noticed_or_harmless(path):
    whole, noticed = path.read_bytes(), 0
    places = np.random.default_rng(0).integers(-4000, len(whole), 40)
    for place in [*places, *range(-4000, 0, 97)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1
        path.write_bytes(damaged)
        try:
            Recommender.load(path).save(path)
        except ValueError as error:
            noticed += 'damaged' in str(error)
        else:
            assert path.read_bytes() == whole
    assert noticed >= 35


def test_foreign_files(path):
    def write_zip():
        with ZipFile(path, 'w') as archive:
            archive.writestr('notes.txt', 'hello')

    for write in [
        lambda: EVENTS.to_csv(path),
        lambda: torch.save({'weight': torch.zeros(2)}, path),
        lambda: path.write_bytes(pickle.dumps([1])),
        write_zip,
    ]:
        write()
        with pytest.raises(ValueError, match='is not a model file'):
            Recommender.load(path)


def test_newer_files(path):
    change_header(path, lambda x: x | {'settings': x['settings'] | {'warp': 9}})
    with pytest.raises(ValueError, match=r"newer release .* setting 'warp': upgrade"):
        Recommender.load(path)
    change_header(path, lambda _: {'version': 4})
    with pytest.raises(ValueError, match=r'newer release .* version 4, not 3: upgrade'):
        Recommender.load(path)


@pytest.mark.parametrize(
    'change, message',
    [
        (lambda x: x['settings'].update(fusion='max'), "'fusion' must be .* got 'max'"),
        (lambda x: x['given_settings'].update(head='auto'), "'head' must be"),
        (lambda x: x['sources'][0].update(name='warp'), "source 'warp'"),
        (lambda x: x['sources'][0]['constants'].update(warp=9), "constant 'warp'"),
        (lambda x: x['reader_options'].update(items={'warp': 9}), "option 'warp'"),
        (lambda x: x['features'].append('warp'), 'other features'),
    ],
)
def test_newer_values(path, change, message):
    change_header(path, lambda header: change(header) or header)
    with pytest.raises(ValueError, match=f'from a newer release .*{message}.*upgrade'):
        Recommender.load(path)


def test_additions_and_new_defaults_change_nothing(path, monkeypatch):
    change_header(
        path, lambda x: x | {'new': 1, 'training': x['training'] | {'new': 1}}
    )
    rewrite(path, 'notes.txt', lambda _: 'hello')
    monkeypatch.setitem(PRESETS, 'timeline', Settings(num_candidates=3))
    assert_frame_equal(Recommender.load(path).recommend(), trained().recommend())


class MakesFolder:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_a_pickle_in_a_model_or_a_checkpoint_is_not_run(path):
    pickled = MakesFolder(path.with_name('ran'))
    rewrite(path, 'events/user.npy', lambda _: as_npy(np.array([pickled])))
    with pytest.raises(ValueError, match='damaged'):
        Recommender.load(path)
    torch.save({'hsal_run': pickled}, path)
    with pytest.raises(ValueError, match='is no checkpoint'):
        untrained().fit(EVENTS, checkpoint=path)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    'name, array',
    [
        ('events/item.npy', np.full(len(EVENTS), len(ITEMS))),
        ('events/user.npy', np.zeros(3, int)),
        ('events/time.npy', -np.arange(len(EVENTS))),
        ('weights/encoder.item_embedding.weight.npy', np.zeros((2, 2))),
    ],
)
def test_members_that_do_not_fit_together(path, name, array):
    rewrite(path, name, lambda _: as_npy(array))
    with pytest.raises(ValueError, match='damaged'):
        Recommender.load(path)


def test_the_log_can_be_read_without_the_package(path):
    with np.load(path) as file:
        assert json.loads(file['hsal.json'])['version'] == 3
        found = {
            name: np.array(json.loads(file[f'{name}s.json'])['id'])[
                file[f'events/{name}']
            ]
            for name in ('user', 'item')
        }
        assert_frame_equal(pd.DataFrame(found | {'time': file['events/time']}), EVENTS)


def test_long_ids_stay_apart_beside_an_appended_fraction(tmp_path):
    ids = [2**62, 2**62 + 1]
    model = untrained(max_epochs=1).fit({'user': [0, 0], 'item': ids})
    model.append({'user': [1], 'item': [0.5]}).save(tmp_path / 'model')
    assert Recommender.load(tmp_path / 'model').ids.item.raw.tolist() == [*ids, 0.5]
