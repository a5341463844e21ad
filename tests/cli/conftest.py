import io
import shlex
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from typing import NamedTuple

import pandas as pd
import pytest

from torch_geometric_hsal import SyntheticSeries
from torch_geometric_hsal.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out), dtype=str, keep_default_na=False)


def run(command, status=0):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            actual = main(shlex.split(command))
        except SystemExit as stop:
            actual = stop.code
    assert actual == status, err.getvalue()
    return Result(actual, out.getvalue(), err.getvalue())


@pytest.fixture(scope='session')
def library(tmp_path_factory):
    """A folder with loans.csv, books.csv and a model of them, library.hsal."""
    folder = tmp_path_factory.mktemp('library')
    dataset = SyntheticSeries(num_users=60, num_items=100, num_events=900)
    events = dataset.events
    loans = {
        'Card Number': events['user'].map('{:03}'.format),
        'book_id': events['item'],
        'Date': pd.to_datetime(events['time'], unit='s'),
    }
    pd.DataFrame(loans).to_csv(folder / 'loans.csv', index=False)
    books = dataset.items[['item', 'title', 'group']]
    books = books.set_axis(['book_id', 'Title', 'Author'], axis=1)
    books.to_csv(folder / 'books.csv', index=False)
    with chdir(folder):
        run('fit loans.csv --items books.csv --set max_epochs=1 --out library.hsal')
    return folder


@pytest.fixture
def hsal(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def in_library(library, hsal, tmp_path):
    shutil.copytree(library, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def refuse(hsal):
    """Runs a command that must fail before any training, and returns its error."""

    def refuse(command, status=1):
        result = hsal(command, status)
        *notes, error = result.err.splitlines()
        assert result.out == ''
        assert all(note.startswith('hsal: ') and 'error' not in note for note in notes)
        assert error.startswith('hsal: error: ')
        return error

    return refuse
