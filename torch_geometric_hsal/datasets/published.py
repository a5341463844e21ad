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
from zipfile import BadZipFile

import pandas as pd
import torch
from torch_geometric.data import HeteroData, InMemoryDataset

from ..data import build_graph
from ..io import read_events, read_items
from ..io.messages import ReadWarning

Transform = Callable[[HeteroData], HeteroData]

TIMEOUT_SECONDS = 30  # Of silence, so a slow download may take longer.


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
        # Each error keeps its type, by which callers tell a 404 from a lost line.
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


def fetch(url: str, path: str) -> None:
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
