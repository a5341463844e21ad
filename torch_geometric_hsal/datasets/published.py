"""Published data sets, which are downloaded on first use."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from tempfile import TemporaryDirectory
from typing import Any
from urllib.error import ContentTooShortError, HTTPError, URLError
from urllib.request import urlopen
from warnings import catch_warnings
from zipfile import BadZipFile, ZipFile

import pandas as pd
import torch
from torch_geometric.data import HeteroData, InMemoryDataset

from ..data import build_graph
from ..io import read_events, read_items
from ..io.messages import ReadWarning

Transform = Callable[[HeteroData], HeteroData]

TIMEOUT_SECONDS = 30  # Without any data, so a slow download may take longer.
_MOVIELENS_FILES = {
    '100k': ['u.data', 'u.item'],
    '1m': ['ratings.dat', 'movies.dat'],
    'latest-small': ['ratings.csv', 'movies.csv'],
}


class PublishedDataset(InMemoryDataset):
    """A data set whose two raw files are an event log and a catalogue.

    The processed file holds the two tables. The graph is built from them at each
    load, so that the graph, the ids and the tables always agree.
    """

    #: Further columns to read, which become the graph's `edge_attr` and `x`.
    _event_columns: tuple[str, ...] = ()
    _item_columns: tuple[str, ...] = ()

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
    ) -> None:
        with self._explain_failed_download():
            super().__init__(
                os.fspath(root), transform, pre_transform, force_reload=force_reload
            )
        if force_reload or not os.path.exists(self.processed_paths[0]):
            self.process()
        tables = torch.load(self.processed_paths[0], weights_only=True)
        self.events = _unpack(tables['events'])
        self.items = _unpack(tables['items'])
        data, self.ids = build_graph(
            self.events,
            self.items,
            edge_attr=self._event_columns,
            x=[name for name in self._item_columns if name in self.items],
        )
        self.data = data if pre_transform is None else pre_transform(data)

    @property
    def processed_file_names(self) -> str:
        return 'tables.pt'

    def process(self) -> None:
        events_path, items_path = self.raw_paths
        # The older MovieLens titles are no UTF-8, and are known to be read right.
        with catch_warnings(action='ignore', category=ReadWarning):
            items = read_items(items_path, include=self._item_columns)
        events = read_events(events_path, include=self._event_columns)
        tables = {'events': _pack(events), 'items': _pack(items)}
        os.makedirs(self.processed_dir, exist_ok=True)
        with TemporaryDirectory(dir=self.processed_dir) as folder:
            path = Path(folder, self.processed_file_names)
            torch.save(tables, path)
            path.replace(self.processed_paths[0])

    @property
    def has_process(self) -> bool:
        # `__init__` calls `process` itself. PyG would also keep notes on the
        # transforms, and unpickle them in full.
        return False

    @contextmanager
    def _explain_failed_download(self) -> Iterator[None]:
        # Each error keeps its type, by which callers tell a 404 from a timeout.
        try:
            yield
        except HTTPError as error:
            error.msg = f'{error.msg} for {error.filename}. {self._remedy()}'
            raise
        except URLError as error:
            error.reason = f'{error.reason} for {error.filename}. {self._remedy()}'
            raise
        except BadZipFile as error:
            message = f'the download is damaged: {error}. {self._remedy()}'
            raise BadZipFile(message) from error

    def _remedy(self) -> str:
        return (
            f'To do without the download, put {" and ".join(self.raw_file_names)} '
            f'in {os.path.abspath(self.raw_dir)}'
        )


class Goodbooks(PublishedDataset):
    """Zygmunt Zając's `goodbooks-10k <https://github.com/zygmuntz/goodbooks-10k>`_.

    Goodreads ratings of ten thousand books, under CC BY-SA 4.0. Every rating is
    an event, row order is time, and the series come from the titles.

    Args:
        root: The folder to keep the data set in.
        transform: Changes the graph at every access. (default: :obj:`None`)
        pre_transform: Changes the graph once, when the data set is loaded.
            (default: :obj:`None`)
        force_reload: Whether to read the raw files again. (default: :obj:`False`)

    Attributes:
        events: The event log, with the publisher's ids.
        items: The catalogue, with ``title``, ``group``, ``series`` and ``position``.
        ids: The maps between the publisher's ids and the graph's indices.

    Example:
        >>> dataset = Goodbooks('data/goodbooks')  # doctest: +SKIP
        >>> data = dataset[0]  # doctest: +SKIP
    """

    url = 'https://raw.githubusercontent.com/zygmuntz/goodbooks-10k/master'

    @property
    def raw_file_names(self) -> list[str]:
        return ['ratings.csv', 'books.csv']

    def download(self) -> None:
        for name, path in zip(self.raw_file_names, self.raw_paths):
            _fetch(f'{self.url}/{name}', path)


class MovieLens(PublishedDataset):
    """The `MovieLens <https://grouplens.org/datasets/movielens/>`_ film ratings.

    Every rating is an event, and the series are the numbered films among the
    titles. GroupLens sets the terms of use.

    Args:
        root: The folder to keep the data sets in, each in a folder of its own.
        name: ``'100k'``, ``'1m'`` or ``'latest-small'``, in any case and with or
            without ``'ml-'`` in front.
        transform: Changes the graph at every access. (default: :obj:`None`)
        pre_transform: Changes the graph once, when the data set is loaded.
            (default: :obj:`None`)
        force_reload: Whether to read the raw files again. (default: :obj:`False`)
        features: Whether to keep the ratings, as ``edge_attr`` and the column
            ``rating``, and the genres, as ``x`` and ``tags``. ``'100k'`` has no genres.
            (default: :obj:`False`)

    Attributes:
        events: The event log, with the publisher's ids.
        items: The catalogue, with ``title``, ``series`` and ``position``.
        ids: The maps between the publisher's ids and the graph's indices.

    Example:
        >>> dataset = MovieLens('data/movielens', '1m')  # doctest: +SKIP
        >>> data = dataset[0]  # doctest: +SKIP
    """

    url = 'https://files.grouplens.org/datasets/movielens'

    def __init__(
        self,
        root: str | os.PathLike[str],
        name: str,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
        *,
        features: bool = False,
    ) -> None:
        if features:
            self._event_columns, self._item_columns = ('rating',), ('tags',)
        self.name = str(name).lower().removeprefix('ml-')
        if self.name not in _MOVIELENS_FILES:
            raise ValueError(
                f'name must be one of {list(_MOVIELENS_FILES)}, not {name!r}'
            )
        super().__init__(root, transform, pre_transform, force_reload)

    @property
    def raw_dir(self) -> str:
        return os.path.join(self.root, self.name, 'raw')

    @property
    def processed_dir(self) -> str:
        return os.path.join(self.root, self.name, 'processed')

    @property
    def raw_file_names(self) -> list[str]:
        return _MOVIELENS_FILES[self.name]

    @property
    def processed_file_names(self) -> str:
        return 'features.pt' if self._event_columns else super().processed_file_names

    def download(self) -> None:
        with TemporaryDirectory(dir=self.raw_dir) as folder:
            path = os.path.join(folder, 'download.zip')
            _fetch(f'{self.url}/ml-{self.name}.zip', path)
            with ZipFile(path) as archive:
                for name, raw_path in zip(self.raw_file_names, self.raw_paths):
                    member = archive.extract(f'ml-{self.name}/{name}', folder)
                    Path(member).replace(raw_path)

    def __repr__(self) -> str:
        return f'{type(self).__name__}({self.name!r})'


def _fetch(url: str, path: str) -> None:
    """Downloads a file whole or not at all.

    PyG's ``download_url`` checks no certificate, and keeps a file that was cut off.
    """
    print(f'Downloading {url}', file=sys.stderr)
    with TemporaryDirectory(dir=os.path.dirname(path)) as folder:
        partial = Path(folder, 'partial')
        try:
            with urlopen(url, timeout=TIMEOUT_SECONDS) as source:
                with partial.open('wb') as file:
                    shutil.copyfileobj(source, file)
                size = source.headers.get('Content-Length', '')
            if size.isdecimal() and partial.stat().st_size < int(size):
                message = f'got {partial.stat().st_size:,} of {int(size):,} bytes'
                raise ContentTooShortError(message, (path, source.headers))
        except URLError as error:
            error.filename = url
            raise
        except (ConnectionError, HTTPException, SSLError, TimeoutError) as error:
            raise URLError(error, url) from error
        partial.replace(path)


def _pack(table: pd.DataFrame) -> dict[str, Any]:
    """Turns a table into tensors and strings, which load without running code."""
    packed = {}
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            packed[name] = torch.tensor(column.to_numpy()), None
        else:
            codes, texts = pd.factorize(column)
            packed[name] = torch.tensor(codes, dtype=torch.int32), texts.tolist()
    return packed


def _unpack(packed: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: values.numpy()
            if texts is None
            else pd.Series(texts).array.take(values.numpy(), allow_fill=True)
            for name, (values, texts) in packed.items()
        }
    )
