"""Wrote `format_2`: a model with every part of that version, and one of `hsal fit`.

Run it from `tests`, and only while the version is unreleased.
"""

import tarfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.cli import main

FOLDER = Path(__file__).parent / 'format_2'


def tables():
    """The log of `format_1`, with ratings, kinds, seen rows and more on the items."""
    events, items = (
        pd.read_csv(FOLDER.with_name('format_1') / f'{name}.csv')
        for name in ('events', 'items')
    )
    row, item = np.arange(len(events)), np.arange(len(items))
    events = events.assign(
        rating=1.0 + row * 7 % 5,
        kind=np.where(row % 6, 'loan', 'view'),
        seen_only=row % 50 == 49,
    )
    items = items.assign(
        tags=[f'shelf{k % 4}' for k in item],
        features=list(np.stack([item % 3, item % 5 + 1], axis=1).astype('float32')),
        age=item % 18,
        text=[f'A tale of the {("sea", "hills", "city")[k % 3]}' for k in item],
        work=[f'work {k % 37}' for k in item],
    )
    return events, items


def lists(model):
    """Known users' scores, a bare history's, and those of an item that is added."""
    known = model.ids.item.raw[:2].tolist()
    new = {'item': ['new'], 'title': model.items['title'][:1]}
    ask = partial(model.recommend, min_support=1)
    frames = [ask(k=3), ask(history=known)]
    model.append(model.events[:0], new)
    frames.append(ask(among=['new']))
    return pd.concat(frames, ignore_index=True)[['item', 'score']].astype({'item': str})


def write_command_model():
    """From the exports of `format_1_limits`, with how the command has read them."""
    with TemporaryDirectory() as work, chdir(work):
        with tarfile.open(FOLDER.with_name('format_1_limits') / 'models.tar.xz') as old:
            old.extractall(filter='data')
        command = (
            'fit command/loans.csv --items command/books.csv --user Who --item Barcode '
            '--group Maker --drop State=void --set hidden_channels=8 '
            '--set head_channels=8 --set max_epochs=5 --out'
        )
        assert main([*command.split(), str(FOLDER / 'command.hsal')]) == 0
    (FOLDER / 'command.hsal.lock').unlink()


if __name__ == '__main__':
    FOLDER.mkdir(exist_ok=True)
    settings = {'hidden_channels': 8, 'head_channels': 8, 'max_items_per_user': 8}
    settings |= {'predict': 'loan', 'muon': True}
    Recommender(**settings).fit(*tables()).save(FOLDER / 'timeline.hsal')
    saved = Recommender.load(FOLDER / 'timeline.hsal')
    lists(saved).to_csv(FOLDER / 'timeline.csv', index=False)
    write_command_model()
