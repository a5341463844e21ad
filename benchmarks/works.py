"""Counts the lists that offer a book again, and what the rule on works merges.

    python benchmarks/works.py --data FOLDER [--model goodbooks.hsal] [--show]

The check of the lists shares no code with the rule, and is meant to suspect too much.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import FILES, add_data_option

from torch_geometric_hsal import Recommender, read_events, read_items
from torch_geometric_hsal.data import Schema
from torch_geometric_hsal.data.build import to_store
from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.recommender.serving.works import Works

NUM_LISTS = 400


def read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    events, items = (next((folder / name).glob(x)) for x in FILES[name])
    return read_events(events), read_items(items, include='work')


def marks(book: pd.Series) -> set[tuple]:
    """Books that share one are suspect: an author, with a main title or a volume."""

    def letters(text: str) -> str:
        return re.sub(r'^the |\W', '', text.strip().lower())

    titles = [re.split('[:(]', book['title'])[0], book['original_title']]
    names: list = [letters(part) for title in titles for part in title.split('/')]
    for series, low, high in re.findall(
        r'[(;]([^(;#]+)#(\d+)(?:.(\d+))?', book['title']
    ):
        if f'#{low}.' not in book['title']:
            numbers = range(int(low), int(high or low) + 1)
            names += [(letters(series), number) for number in numbers]
    authors = book['authors'].split(', ')
    return {(author, name) for author in authors for name in names if name}


def count_lists(model: Recommender, books: pd.DataFrame, show: bool) -> None:
    marks_of = books.apply(marks, axis=1).to_dict()
    users = np.random.default_rng(0).choice(model.ids.user.raw, NUM_LISTS, False)
    histories = model.events.groupby('user')['item'].agg(list)
    print('| `skip_editions` | Lists with a suspect of the history | of the list |')
    for skip in (False, True):
        lists = model.recommend(users, skip_editions=skip).groupby('user')['item']
        found, pairs = [set(), set()], defaultdict(int)
        for user, listed in lists.agg(list).items():
            for at, item in enumerate(listed):
                for users_with, others in zip(found, (histories[user], listed[:at])):
                    for other in (x for x in others if marks_of[x] & marks_of[item]):
                        users_with.add(user)
                        pairs[tuple(books['title'][[other, item]])] += 1
        print(f'| {skip} | {len(found[0])} of {NUM_LISTS} | {len(found[1])} |')
        for (first, second), count in pairs.items() if show else ():
            print(f'    {count} x {first} -> {second}')


def count_merges(
    name: str, events: pd.DataFrame, items: pd.DataFrame, show: bool
) -> None:
    log = EventLog.of(events, items, content=True)
    works = Works.of(to_store(log, 0, Schema()).catalogue, log.items)
    titles = log.items['title'].groupby(works.work).agg(list)
    merged = titles[titles.map(len) > 1]
    held = pd.Series(np.split(works.held, works.ptr[1:-1]))
    taken = pd.DataFrame(log.columns).drop_duplicates(['user', 'item'])
    taken = taken.assign(work=held[taken['item']].to_numpy()).explode('work')
    is_again = taken.duplicated(['user', 'work']).groupby(level=0).any()
    print(f'| {name} | {len(merged)} | {len(works.boxes)} | {is_again.mean():.2%} |')
    if show:
        for box in works.boxes:
            print('    box:', [titles[work][0] for work in held[box]])
        print(*(f'    editions: {group}' for group in merged), sep='\n')


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_data_option(parser)
parser.add_argument(
    '--model', type=Path, help='of goodbooks; by default one is trained'
)
parser.add_argument('--show', action='store_true', help='print the titles too')
args = parser.parse_args()

tables = {x: read(args.data, x) for x in ('goodbooks', 'amazon-books', 'amazon-beauty')}
if args.model:
    model = Recommender.load(args.model)
else:
    model = Recommender(progress=False).fit(*tables['goodbooks'])
books = pd.read_csv(args.data / 'goodbooks/books.csv', dtype=str).fillna('')
count_lists(model, books.set_index('book_id'), args.show)
print(
    '\n| Log | Works with several editions | Box sets | Events on a work taken before |'
)
for name, (events, items) in tables.items():
    count_merges(name, events, items, args.show)
