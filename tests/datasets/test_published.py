import shutil
import threading
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from pickle import UnpicklingError
from urllib.error import ContentTooShortError, HTTPError, URLError
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pytest
import torch

from torch_geometric_hsal.datasets import Goodbooks, MovieLens, published

INTERACTS = ('user', 'interacts', 'item')
GOODBOOKS = {
    'ratings.csv': 'user_id,book_id,rating\n7,2,5\n7,1,4\n9,3,1\n',
    'books.csv': (
        'book_id,authors,title\n'
        '1,Ann Lee,"Ebb (Sea, #2)"\n2,Ann Lee,"Flow (Sea, #1)"\n3,Bo Ray,Sand\n'
    ),
}
MOVIELENS = {
    'ratings.dat': '7::2::5::978300760\n7::1::4::978300761\n9::3::1::978300762\n',
    'movies.dat': '1::Up 2 (1999)::Drama\n2::Up (1995)::Drama\n3::Sand (1990)::War\n',
}


@pytest.fixture(autouse=True)
def publisher(tmp_path, monkeypatch):
    """A local folder in place of the publishers' sites."""
    site = tmp_path / 'site'
    site.mkdir()
    for name, text in GOODBOOKS.items():
        (site / name).write_text(text)
    with ZipFile(site / 'ml-1m.zip', 'w') as archive:
        for name, text in MOVIELENS.items():
            archive.writestr(f'ml-1m/{name}', text)
    monkeypatch.setattr(Goodbooks, 'url', site.as_uri())
    monkeypatch.setattr(MovieLens, 'url', site.as_uri())
    return site


@pytest.fixture(params=['goodbooks', 'movielens'])
def load(request, tmp_path):
    if request.param == 'goodbooks':
        return lambda **options: Goodbooks(tmp_path / 'root', **options)
    return lambda **options: MovieLens(tmp_path / 'root', 'ML-1M', **options)


def test_movielens_with_ratings_and_genres(tmp_path):
    plain = MovieLens(tmp_path / 'root', '1m')
    dataset = MovieLens(tmp_path / 'root', '1m', features=True)
    assert dataset[0][INTERACTS].edge_attr.tolist() == [[5], [4], [1]]
    assert dataset[0]['item'].x.tolist() == [[1, 0], [1, 0], [0, 1]]
    assert dataset.items['tags'].tolist() == ['Drama', 'Drama', 'War']
    assert dataset.events.drop(columns='rating').equals(plain.events)
    assert 'edge_attr' not in MovieLens(tmp_path / 'root', '1m')[0][INTERACTS]


def test_download_and_reload(load, publisher):
    first = load()
    assert sorted(Path(first.raw_dir).iterdir()) == sorted(map(Path, first.raw_paths))
    shutil.rmtree(publisher)
    for path in first.raw_paths:
        Path(path).write_text('')

    dataset = load()
    assert dataset.events.equals(first.events)
    assert dataset.items.equals(first.items)
    assert dataset.events['item'].tolist() == ['2', '1', '3']
    assert dataset.items['title'].iloc[2].startswith('Sand')
    assert dataset.items['series'].isna().tolist() == [False, False, True]
    sequel = dataset[0]['item', 'sequel_of', 'item'].edge_index[:, 0]
    assert list(dataset.ids.item.to_raw(sequel)) == ['1', '2']


def test_force_reload(load):
    path = Path(load().raw_paths[0])
    path.write_text(''.join(path.read_text().splitlines(keepends=True)[:-1]))
    assert len(load().events) == 3
    assert len(load(force_reload=True).events) == 2


def test_transforms(load):
    def count(data):
        data.calls = getattr(data, 'calls', 0) + 1
        return data

    dataset = load(transform=count, pre_transform=count)
    assert [dataset[0].calls, dataset[0].calls] == [2, 2]


def test_only_plain_data_is_loaded(load):
    (path,) = Path(load().processed_dir).iterdir()
    torch.save(Fraction(1, 2), path)
    with pytest.raises(UnpicklingError):
        load()


HEAD = b'HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n'


@pytest.mark.parametrize(
    ('answer', 'stalls', 'kind', 'cause'),
    [
        (HEAD + b'user', False, ContentTooShortError, '4 of 1,000 bytes'),
        (HEAD + b'user', True, URLError, 'timed out'),
        (b'', True, URLError, 'timed out'),
        (b'', False, URLError, 'closed connection'),
        (b'HTTP/1.1 404 Not Found\r\n\r\n', False, HTTPError, '404'),
    ],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(
    load, tmp_path, monkeypatch, answer, stalls, kind, cause
):
    class Faulty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(answer)
            if stalls:
                self.rfile.read()  # Until the client hangs up

    monkeypatch.setenv('no_proxy', '127.0.0.1')
    if stalls:
        monkeypatch.setattr(published, 'TIMEOUT_SECONDS', 0.1)
    with HTTPServer(('127.0.0.1', 0), Faulty) as server:
        url = f'http://127.0.0.1:{server.server_port}'
        monkeypatch.setattr(Goodbooks, 'url', url)
        monkeypatch.setattr(MovieLens, 'url', url)
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(kind, match=f'{cause}.* for {url}/.* put ratings') as caught:
            load()
    (raw,) = tmp_path.glob('root/**/raw')
    assert str(raw) in str(caught.value)
    assert list(raw.iterdir()) == []


def test_files_put_in_place_are_used(tmp_path, publisher):
    (publisher / 'ml-1m.zip').write_text('<html>Please log in</html>')
    raw = tmp_path / '1m/raw'
    with pytest.raises(BadZipFile, match=r'put ratings\.dat and movies\.dat in'):
        MovieLens(tmp_path, '1m')
    assert list(raw.iterdir()) == []
    for name, text in MOVIELENS.items():
        (raw / name).write_text(text)
    assert len(MovieLens(tmp_path, '1m').events) == 3


def test_unknown_name(tmp_path):
    with pytest.raises(ValueError, match=r"one of .*'1m'.* not '25m'"):
        MovieLens(tmp_path, '25m')


def title_of(dataset, item):
    return dataset.items.set_index('item').loc[item, 'title']


def test_real_goodbooks(real_data, tmp_path):
    shutil.copytree(real_data / 'goodbooks', tmp_path / 'raw')
    dataset = Goodbooks(tmp_path)
    data = dataset[0]
    assert (data['user'].num_nodes, data['item'].num_nodes) == (2672, 10_000)
    assert data[INTERACTS].num_edges == 298_176
    assert dataset.events.iloc[0].tolist() == ['58', '26']
    assert title_of(dataset, '17') == 'Catching Fire (The Hunger Games, #2)'
    assert data['item'].position[dataset.ids.item.to_index(['17'])] == 2


@pytest.mark.parametrize(
    ('name', 'users', 'items', 'events', 'accented'),
    [
        ('100k', 943, 1682, 100_000, '543'),
        ('1m', 6040, 3883, 999_611, '73'),
        ('latest-small', 610, 9742, 100_836, '73'),
    ],
)
def test_real_movielens(real_data, tmp_path, name, users, items, events, accented):
    source, raw = real_data / f'ml-{name}', tmp_path / name / 'raw'
    raw.mkdir(parents=True)
    for path in source.iterdir():
        shutil.copyfile(path, raw / path.name)
    if name == '1m':
        rows = pd.read_csv(source / 'ratings.csv.gz').itertuples(index=False)
        lines = (f'{user}::{film}::3::{time}\n' for user, film, time in rows)
        (raw / 'ratings.dat').write_text(''.join(lines))

    dataset = MovieLens(tmp_path, name)
    data = dataset[0]
    assert (data['user'].num_nodes, data['item'].num_nodes) == (users, items)
    assert data[INTERACTS].num_edges == events
    assert data[INTERACTS].time.min() > 820_000_000
    assert title_of(dataset, accented) == 'Misérables, Les (1995)'
    assert (dataset.items['series'] == 'Die Hard').sum() == 2
