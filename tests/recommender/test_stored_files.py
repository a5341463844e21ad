"""Files that were written in each version of the format. Never write them anew.

`format_1` has a small model of each preset, the made-up log that both were trained
on, and the lists that each gave when it was saved.

`format_1_limits` has models of a log that reaches each constant which decides a score,
and the release's answers to `stored/questions.py`. Those in `for_good` never change.
Those in `for_now` (reasons, bare histories, what was appended) change only where that
is the purpose of the work. Today's rules of lists leave out some volumes.

`format_2` has a model with all that this version adds, with its scores, and one that
the command fitted. `format_3` has one that has forgotten users and spans, with
withdrawn items and a second series.
"""

import json
import shutil
import tarfile
import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from recommender.stored import questions, write_format_2, write_format_3
from recommender.stored.questions import FOLDER, MODELS

from torch_geometric_hsal import Recommender, read_events
from torch_geometric_hsal.candidates.cooccurrence import CoOccurrence
from torch_geometric_hsal.recommender.serving.snapshot import Snapshot

SMALL = Path(__file__).parent / 'stored' / 'format_1'

each_preset = pytest.mark.parametrize('preset', ['timeline', 'paper'])
each_model = pytest.mark.parametrize('name', MODELS)


@each_preset
def test_it_opens_whole(preset):
    model = Recommender.load(SMALL / f'{preset}.hsal')
    assert (model.preset, model.metadata) == (preset, {'branch': 'Zürich'})
    assert (model.settings.hidden_channels, model.training.epochs) == (8, 10)
    for name, table in [('events', model.events), ('items', model.items)]:
        expected = pd.read_csv(SMALL / f'{name}.csv')
        assert_frame_equal(table, expected, check_dtype=False)


@each_preset
def test_it_recommends_what_it_did(preset):
    model = Recommender.load(SMALL / f'{preset}.hsal')
    lists = model.recommend(k=3, min_support=1)
    assert_lists(model, lists, SMALL / f'{preset}.csv')


def test_format_2_opens_whole_and_scores_as_it_did():
    model = Recommender.load(write_format_2.FOLDER / 'timeline.hsal')
    events, items = write_format_2.tables()
    is_seen_only = events.pop('seen_only')
    expected = events[~is_seen_only].reset_index(drop=True)
    assert_frame_equal(model.events, expected, check_dtype=False)
    assert len(model.seen_only) == is_seen_only.sum()
    assert_frame_equal(model.items, items, check_dtype=False, check_like=True)
    lists = write_format_2.lists(model)
    assert_lists(model, lists, write_format_2.FOLDER / 'timeline.csv')


def test_format_3_opens_whole_and_still_forgets():
    folder, (rows, items) = write_format_3.FOLDER, write_format_3.tables()
    model = Recommender.load(folder / 'timeline.hsal')
    assert_frame_equal(model.items, items, check_dtype=False, check_like=True)
    goes = pd.Series(False, rows.index)
    for x in write_format_3.to_forget(rows):
        span = (x.get('after', -np.inf), x.get('before', np.inf))
        is_theirs = rows['user'].isin(x.get('users', rows['user']))
        goes |= is_theirs & rows['time'].between(*span, inclusive='neither')
    with pytest.warns(UserWarning, match=f'^{goes.sum()} row.* left out'):
        model.append(rows)
    expected = rows[~goes & ~rows.pop('seen_only')].reset_index(drop=True)
    assert_frame_equal(model.events, expected, check_dtype=False)
    expected = pd.read_csv(folder / 'timeline.csv', dtype={'item': str})
    lists = write_format_2.lists(model)
    assert_frame_equal(lists, expected, check_dtype=False, rtol=0, atol=1e-4)


@pytest.fixture(scope='module')
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp('format_1_limits')
    with tarfile.open(FOLDER / 'models.tar.xz') as archive:
        archive.extractall(folder, filter='data')
    return folder


@pytest.fixture
def one_second_apart(monkeypatch):
    """As the release placed a bare history's events, so that all else stays pinned."""
    monkeypatch.setattr(Snapshot, 'usual_gap', 1)


@pytest.fixture
def model(unpacked, name):
    return Recommender.load(unpacked / f'{name}.hsal')


def assert_lists(model, lists, path, name=None, atol=1e-4):
    """The release's lines are there with their scores, but for a few volumes.

    It listed second editions, and later volumes above the next. The items behind those
    move up, and a reason now follows the reader's place.
    """
    expected = pd.read_csv(FOLDER / path, keep_default_na=False)
    if name is not None:
        expected = expected[expected.pop('model') == name]
    keys = expected.columns.intersection(['case', 'user', 'item']).tolist()
    types = dict.fromkeys(keys, str) | {'score': float}
    tables = (x[expected.columns].astype(types) for x in (expected, lists))
    both = pd.merge_asof(
        *(x.sort_values('score').assign(is_there=True) for x in tables),
        on='score',
        by=keys,
        suffixes=('_then', ''),
        tolerance=atol,
        direction='nearest',
    )
    gone, both = both[both['is_there'].isna()], both.dropna(subset='is_there')
    volumes = model.items.dropna(subset='series')['item'].astype(str)
    assert gone['item'].isin(volumes).all() and 5 * len(gone) < len(both)
    assert 'no_rules' not in gone.get('case', pd.Series()).tolist()
    if 'rank' in both:
        whose = [x[keys[:-1]].agg(tuple, axis=1) for x in (both, gone) if len(x)]
        same = both[~whose[0].isin(whose[-1])] if len(gone) else both
        assert same['rank'].tolist() == same['rank_then'].tolist()
    if 'reason' in both:
        changed = both[both['reason'] != both['reason_then']]
        assert (
            (changed['reason'] + changed['reason_then']).str.contains('next in').all()
        )


def assert_scores(model, name):
    with np.load(FOLDER / 'for_good/scores.npz') as stored:
        scores = questions.known_scores(model, name)
        np.testing.assert_allclose(scores, stored[name], rtol=0, atol=1e-4)


@each_model
def test_settings_and_log_are_whole(model, name, unpacked):
    preset, settings = MODELS[name]
    assert model.preset == preset
    assert {key: getattr(model.settings, key) for key in settings} == settings
    events = pd.read_csv(unpacked / 'events.csv')
    assert_frame_equal(model.events, events, check_dtype=False)
    items = pd.read_csv(unpacked / 'items.csv', index_col='item').sort_index()
    found = model.items.set_index('item').sort_index()
    assert_frame_equal(found, items, check_dtype=False, check_like=True)


@each_model
def test_known_users_get_the_same_scores(model, name):
    assert_scores(model, name)


@each_model
def test_known_users_get_the_same_lists(model, name):
    assert_lists(model, questions.known_lists(model), 'for_good/lists.csv', name)


@each_model
def test_saving_it_again_keeps_the_scores(model, name, tmp_path):
    model.save(tmp_path / 'again.hsal')
    assert_scores(Recommender.load(tmp_path / 'again.hsal'), name)


@pytest.mark.parametrize('name', ['timeline', 'repeats'])
def test_reasons(model, name):
    assert_lists(model, questions.reasons(model), 'for_now/reasons.csv', name)


@each_model
def test_bare_histories_and_unknown_users(model, name, one_second_apart):
    assert_lists(model, questions.history_lists(model), 'for_now/histories.csv', name)


@each_model
def test_lists_after_append(model, name, one_second_apart):
    assert_lists(model, questions.appended_lists(model), 'for_now/appended.csv', name)


@pytest.mark.parametrize('exclude_seen', [True, False])
def test_the_candidate_sampler_gives_the_same(unpacked, exclude_seen):
    log = (pd.read_csv(unpacked / f'{name}.csv') for name in ('events', 'items'))
    with np.load(FOLDER / 'for_good/samples.npz') as stored:
        for key, array in questions.samples(*log, exclude_seen).items():
            np.testing.assert_allclose(
                array, stored[key], rtol=0, atol=1e-5, err_msg=key, strict=True
            )


def test_state_dicts_keep_their_keys_and_shapes():
    expected = json.loads((FOLDER / 'for_good/state_dicts.json').read_text())
    assert questions.state_dict_shapes() == expected


def test_the_command_recommends_the_same(unpacked):
    lists, model = questions.command_lists(unpacked / 'command', update=False)
    # It prints four decimals, and the last may round either way.
    assert_lists(model, lists, 'for_good/command.csv', atol=2e-4)
    assert model.metadata['hsal_command'] == {
        'options': {
            'order': 'newest-first',
            'date_order': 'dmy',
            'user': 'Who',
            'item': 'Barcode',
            'drop': ['State=void'],
            'group': 'Maker',
        },
        'item_heading': 'Barcode',
        'has_items_file': True,
    }


@pytest.mark.parametrize('version', [1, 2])
def test_the_command_reads_an_overlapping_export_as_fit_did(
    version, unpacked, tmp_path, one_second_apart
):
    folder = shutil.copytree(unpacked / 'command', tmp_path / 'command')
    if version == 2:
        shutil.copy(write_format_2.FOLDER / 'command.hsal', folder / 'library.hsal')
    before = Recommender.load(folder / 'library.hsal').events
    lists, model = questions.command_lists(folder, update=True)
    assert bool(model.reader_options) == (version == 1)
    assert_frame_equal(model.events[: len(before)], before)
    april_4, april_5 = 1_712_188_800, 1_712_275_200
    assert model.events[len(before) :].astype(int).to_numpy().tolist() == [
        [1, 124, april_4],
        [99, 102, april_5],
        [99, 103, april_5],
    ]
    if version == 1:
        assert_lists(model, lists, 'for_now/command_updated.csv', atol=2e-4)


@pytest.mark.parametrize('first_version', [1, 2])
def test_a_log_begun_in_format_1_is_read_so_in_later_formats(first_version, tmp_path):
    path = tmp_path / 'model.hsal'
    with ZipFile(write_format_2.FOLDER / 'command.hsal') as old:
        members = {name: old.read(name) for name in old.namelist()}
    header = json.loads(members['hsal.json']) | {'first_version': first_version}
    with ZipFile(path, 'w') as new:
        for name, content in (members | {'hsal.json': json.dumps(header)}).items():
            new.writestr(name, content)
    Recommender.load(path).save(path)
    options = Recommender.load(path).reader_options.get('events', {})
    (export := tmp_path / 'plays.csv').write_text(
        'user,artist,track,date,played_at\n'
        'a,Ash,Intro,1970-01-02,1970-01-02 00:01\n'
        'a,Elm,Intro,1970-01-03,1970-01-03 00:01\n'
    )
    with warnings.catch_warnings(action='ignore'):
        first = read_events(export, **options).iloc[0].tolist()
    expected = {1: ['a', 'Intro', 86_400], 2: ['a', 'Intro (Ash)', 86_460]}
    assert first == expected[first_version]


def test_later_constants_reach_no_model_of_format_1(unpacked, tmp_path, monkeypatch):
    def later_release(**constants):
        init = CoOccurrence.__init__
        return lambda self, **given: init(self, **constants | given)

    monkeypatch.setattr(CoOccurrence, '__init__', later_release(reach=2, list_size=5))
    model = Recommender.load(unpacked / 'timeline.hsal')
    sources = model.network.sources
    assert (sources[-1].reach, CoOccurrence().reach) == (5, 2)
    assert_scores(model, 'timeline')

    model.append(model.events[-1:].assign(item='new'))
    model.progress = False
    model.fit(model.events[-200:], model.items, warm_start=True, max_steps=1)
    model.save(tmp_path / 'again.hsal')
    assert Recommender.load(tmp_path / 'again.hsal').network.sources == sources
    model.fit(model.events[-200:], model.items, max_steps=1)
    assert model.network.sources[-1].reach == 2
