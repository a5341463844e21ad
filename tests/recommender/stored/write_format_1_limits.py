"""Wrote `format_1_limits`. It is run with the package as released, at commit a8346f4.

It is kept to show what the made-up logs hold. With later code it would record that
code's answers, and pin nothing.
"""

import json
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import questions
from questions import FOLDER, MODELS

from torch_geometric_hsal import Recommender

START = 1_577_836_800  # 2020-01-01
DAY = 86_400


def make_items():
    """Over 512 items, so that negatives are drawn and not just listed."""
    rows = []
    for k in range(300):  # Groups of just MAX_GROUP_SIZE, and of one more.
        group = 'Full' if k < 128 else 'Over' if k < 257 else f'A{k % 6}'
        rows.append((f'i{k}', None, None, group))
    for s in range(24):
        rows += [(f's{s}_{v}', f'S{s}', v, f'A{s % 12}') for v in range(1, 6)]
    rows += [(f'long{v}', 'Long', v, None) for v in range(1, 71)]
    rows += [('prequel', 'S0', 0.5, 'A0'), ('s0_1b', 'S0', 1, 'A0')]
    rows += [('s0_3b', 'S0', 3, 'A0'), ('novella', 'S1', 2.5, 'A1')]
    alone = ['hit', 'loop', 'anchor', 'thrice', 'twice', 'ahead', 'filler']
    alone += ['inside', 'outside', *(f'r{k}' for k in range(20))]
    rows += [(item, None, None, None) for item in alone]
    items = pd.DataFrame(rows, columns=['item', 'series', 'position', 'group'])
    release = {'s0_5': 4000, 'i9': 4000, 's2_3': 800, 's4_2': 700, 'i20': 900}
    items['release'] = START + DAY * items['item'].map(release)
    items['title'] = items['item'].str.upper().where(items.index % 7 > 0)
    return items


def make_events(items):
    rng, rows = np.random.default_rng(0), []
    release = items.set_index('item')['release']

    def take(user, taken, day, gaps):
        times = START + DAY * day + np.cumsum(np.broadcast_to(gaps, len(taken)))
        rows.extend(
            (user, item, int(time))
            for item, time in zip(taken, times)
            if not time < release[item]
        )

    # Over 64 take the hit, with more than BALLOT_SIZE items near it. Their gaps run
    # from a second to months.
    chance = 1 / (8 + rng.permutation(300))
    for reader in range(80):
        taken = [f'i{k}' for k in rng.choice(300, 14, False, chance / chance.sum())]
        for series in rng.choice(24, 3, replace=False):
            volumes = [f's{series}_{v + 1}' for v in range(rng.integers(1, 6))]
            at = rng.integers(len(taken) + 1)
            taken[at:at] = volumes[:: -1 if rng.random() < 0.15 else 1]
        taken.insert(len(taken) - reader % 12, 'hit')
        taken += taken[-3:-2] * (reader % 4 == 1)
        gaps = 2 ** rng.integers(0, 24, len(taken))
        take(f'u{reader}', taken, int(rng.integers(550)), gaps)

    # Past twice MEMORY. Of two series, one is just within LOOK_BACK, one just beyond.
    routine = [f'r{k % 20}' for k in range(2100)]
    routine[5:9] = ['hit', 's6_1', 's7_2', 'i30']
    routine[-513:-511] = ['s8_2', 's9_2']
    routine[-3:] = ['s7_1', 'i31', 'i32']
    take('archivist', routine, 500, 6 * 3600)
    # Of two other takers, one is just within MAX_OWN_EVENTS, and one just beyond.
    take('looper', ['i40', *['loop'] * 44], 1100, 60)
    take('too_early', ['loop', 'outside'], 1101, 60)
    take('looper', ['loop'], 1102, 60)
    take('in_time', ['loop', 'inside'], 1103, 60)
    take('looper', ['loop'] * 255, 1104, 60)
    # The next volume on offer is just LOOK_ALONG from the last one taken.
    take('completist', [f'long{v}' for v in [*range(2, 65), 1]], 1105, 3600)
    take('at_size', ['hit', 'i260', 'i100'], 1110, 3600)
    take('over_size', ['hit', 'i261', 'i200'], 1111, 3600)
    # More series than there is room for, an edition, and a gap of years.
    take('collector', [f's{s}_2' for s in range(10, 24)], 10, DAY)
    take('collector', ['s1_2', 's0_1b', 's0_2'], 1112, 3600)
    # Among the 64 latest takers, 'thrice' follows OFTEN times, and 'twice' once less.
    follower = dict.fromkeys([1, 2, 64], 'thrice') | dict.fromkeys([3, 4, 65], 'twice')
    for ago in range(1, 67):
        taken = ['ahead'] * (ago in (5, 6, 7)) + ['anchor', follower.get(ago, 'filler')]
        take(f'v{ago}', taken, 1180 - ago, 60)
    events = pd.DataFrame(rows, columns=['user', 'item', 'time'])
    return events.sort_values('time', kind='stable', ignore_index=True)


def write_exports():
    """A library's files, which only the options kept in the model read rightly."""
    rng = np.random.default_rng(1)
    names = ['Ash', 'Birch', 'Cedar', 'Elm', 'Fir', 'Oak']
    books = [
        (100 + 4 * s + v, f'{name} Tale {"ABCD"[v]} ({name}, #{v + 1})', f'Writer {s}')
        for s, name in enumerate(names)
        for v in range(4)
    ]
    books = pd.DataFrame(books, columns=['Barcode', 'Title', 'Maker'])
    books.to_csv('books.csv', index=False)
    books.loc[len(books)] = (124, 'Ash Tale E (Ash, #5)', 'Writer 0')
    books.to_csv('books_today.csv', index=False)
    books[['Title', 'Barcode']][:20:3].to_csv('stock.csv', index=False)

    rows = []
    for card in range(1, 31):
        series = rng.choice(6, 3, replace=False)
        taken = [100 + 4 * s + v for s in series for v in range(rng.integers(1, 5))]
        days = np.sort(rng.integers(0, 94, len(taken)))  # Up to 3 April.
        states = rng.choice(['ok', 'void'], len(taken), p=[0.9, 0.1])
        rows += zip([card] * len(taken), taken, days, states)
    rows.sort(key=lambda row: row[2])
    new = [(1, 124, 94, 'ok'), (2, 124, 94, 'void')]
    new += [(99, 102, 95, 'ok'), (99, 103, 95, 'ok')]
    # The later export repeats three days, and its dates could be read month first.
    today = [row for row in rows if row[2] >= 91] + new
    for name, part in [('loans.csv', rows), ('today.csv', today)]:
        table = pd.DataFrame(part[::-1], columns=['Who', 'Barcode', 'Date', 'State'])
        dates = pd.to_datetime(table['Date'], unit='D', origin='2024-01-01')
        table['Date'] = dates.dt.strftime('%d/%m/%Y')
        table.to_csv(name, sep=';', index=False)


def write_models():
    """Fills the current folder, and packs it: the models share most of their bytes."""
    items = make_items()
    events = make_events(items)
    items.to_csv('items.csv', index=False)
    events.to_csv('events.csv', index=False)
    for name, (preset, settings) in MODELS.items():
        model = Recommender(
            preset, progress=False, hidden_channels=8, max_epochs=6, lr=0.02, **settings
        )
        model.fit(events, items).save(f'{name}.hsal')
    Path('command').mkdir()
    with chdir('command'):
        write_exports()
        questions.hsal(
            'fit loans.csv --items books.csv --out library.hsal --user Who '
            '--item Barcode --group Maker --drop State=void --no-progress '
            '--set hidden_channels=8 --set max_epochs=5'
        )
    with tarfile.open(FOLDER / 'models.tar.xz', 'w:xz') as archive:
        for path in sorted(Path().rglob('*.*')):
            member = tarfile.TarInfo(path.as_posix())
            member.size = path.stat().st_size
            with path.open('rb') as file:
                archive.addfile(member, file)


def write_table(path, table):
    table = table.drop(columns=['title'], errors='ignore')
    table.to_csv(FOLDER / path, index=False, float_format='%.5f')


def write_lists(path, ask, names=MODELS, drop=()):
    lists = {name: ask(Recommender.load(f'{name}.hsal')) for name in names}
    table = pd.concat(lists, names=['model']).reset_index('model')
    gap = table['score'].diff().abs()[table['rank'] > 1]
    is_near = (gap < 2e-5) & (table['reason'] != 'popular')[table['rank'] > 1]
    assert not is_near.any(), f'Rounding could reorder a list of {path}'
    write_table(path, table.drop(columns=list(drop)))


def write_answers():
    scores = {
        name: questions.known_scores(Recommender.load(f'{name}.hsal'), name)
        for name in MODELS
    }
    np.savez_compressed(FOLDER / 'for_good/scores.npz', **scores)
    write_lists('for_good/lists.csv', questions.known_lists, drop=['reason'])
    log = pd.read_csv('events.csv'), pd.read_csv('items.csv')
    samples = questions.samples(*log, True) | questions.samples(*log, False)
    np.savez_compressed(FOLDER / 'for_good/samples.npz', **samples)
    shapes = json.dumps(questions.state_dict_shapes())
    (FOLDER / 'for_good/state_dicts.json').write_text(shapes + '\n')
    lists, _ = questions.command_lists(Path('command').resolve(), update=False)
    write_table('for_good/command.csv', lists.drop(columns=['reason']))

    write_lists('for_now/reasons.csv', questions.reasons, ['timeline', 'repeats'])
    write_lists('for_now/histories.csv', questions.history_lists)
    write_lists('for_now/appended.csv', questions.appended_lists)
    lists, _ = questions.command_lists(Path('command').resolve(), update=True)
    write_table('for_now/command_updated.csv', lists)


if __name__ == '__main__':
    for part in ('for_good', 'for_now'):
        (FOLDER / part).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as work, chdir(work):
        write_models()
        write_answers()
