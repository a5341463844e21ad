"""Runs each example in this process, at a small size."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sample_files import write_sample_files

EXAMPLES = Path(__file__).parents[1] / 'examples'


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs an example in an empty folder, and returns its variables."""
    monkeypatch.chdir(tmp_path)

    def run(name, options=''):
        monkeypatch.setattr(sys, 'argv', [name, *options.split()])
        return runpy.run_path(str(EXAMPLES / f'{name}.py'), run_name='__main__')

    return run


def ndcg(results, model):
    return results[model]['all']['ndcg@10']


@pytest.mark.slow
def test_quick_start(run, capsys):
    results = run('quick_start')['results']
    assert ndcg(results, 'hsal') > ndcg(results, 'popularity')
    assert capsys.readouterr().out.count('is offered') == 3


@pytest.mark.parametrize(
    ('name', 'model'),
    [('own_model', 'hsal'), ('train_with_transform', 'hsal'), ('gru_with_head', 'gru')],
)
def test_it_learns(run, name, model):
    results = run(name, '--users 150 --epochs 3')['results']
    assert ndcg(results, model) > 1.3 * ndcg(results, 'popularity')


def test_own_source(run):
    out = run('own_source')
    reason = out['lists'].set_index('item')['reason']
    release = out['items'].set_index('item')['release']
    assert (reason == 'just out').any()
    assert release.rank(ascending=False)[reason.index[reason == 'just out']].max() <= 8
    assert len((EXAMPLES / 'own_source.py').read_text().splitlines()) < 60


def test_link_prediction(run):
    results = run('link_prediction', '--steps 100')['results']
    assert results[True] > results[False] > 0


def test_sample_subgraph(run):
    sampled = run('sample_subgraph')['sampled']
    dune = {'Dune', 'Dune Messiah', 'Children of Dune'}
    assert set(sampled) == {'ann', 'bob', 'Emma', *dune}
    assert imread('subgraph.png').std() > 0


def test_explain(run):
    labels = run('explain')['labels']
    assert labels[0].endswith('→ user 0')
    assert imread('explanation.png').std() > 0


def test_goodbooks_on_made_up_files(run, tmp_path):
    write_sample_files(tmp_path)
    assert run('goodbooks', '--max-time 1')['results']['hsal']['all']['count'] == 40


def test_movielens_on_made_up_files(run, tmp_path):
    write_sample_files(tmp_path)
    assert len(run('movielens', '--name 1m --max-time 1')['films']) == 10


@pytest.fixture
def tastes(tmp_path):
    """Made-up ratings: people keep to one of four genres, and are kind or harsh."""
    rng = np.random.default_rng(0)
    user = rng.integers(120, size=2400)
    ratings = {
        'userId': user,
        'movieId': 4 * rng.integers(40, size=2400) + user % 4,
        'rating': rng.integers(1, 4, size=2400) + 2 * (user % 3 > 0),
        'timestamp': 10**9 + 3600 * np.arange(2400),
    }
    films = {
        'movieId': range(160),
        'title': [f'Film{k}x (1999)' for k in range(160)],
        'genres': ['Comedy', 'Crime', 'Drama', 'War'] * 40,
    }
    folder = tmp_path / 'data/movielens/latest-small/raw'
    folder.mkdir(parents=True)
    pd.DataFrame(ratings).to_csv(folder / 'ratings.csv', index=False)
    pd.DataFrame(films).to_csv(folder / 'movies.csv', index=False)


def test_rating_prediction(run, tastes):
    results = run('rating_prediction', '--epochs 4 --lr 0.03')['results']
    assert results['test'] < 0.8 * results['baseline']


@pytest.mark.parametrize(
    ('name', 'length'), [('retrieval', '--steps 15'), ('two_behaviours', '--epochs 6')]
)
def test_it_finds_the_genre(run, tastes, name, length):
    results = run(name, f'{length} --lr 0.03')['results']
    assert results['test'] > 1.5 * results['baseline']
