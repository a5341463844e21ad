"""Adds a standalone title by each of goodbooks' ten most read authors, and ranks it.

    python benchmarks/new_titles.py --data FOLDER

It is ranked for the author's ten biggest readers, with no rules on series or editions.
"""

import argparse

import pandas as pd
from real_data import add_data_option, read_tables

from torch_geometric_hsal import Recommender

NO_RULES = {'skip_unbegun': False, 'max_per_series': None, 'skip_editions': False}

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_data_option(parser)
model = Recommender().fit(*read_tables(parser.parse_args().data, 'goodbooks'))
events = model.events.merge(model.items[['item', 'group']])
authors = events['group'].value_counts().index[:10]
new = pd.DataFrame({'item': 'new ' + authors, 'title': 'The Salt Orchard'})
items = model.append(model.events[:0], new.assign(group=authors)).items
ranks = {}
for item, author in zip(new['item'], authors):
    users = events[events['group'] == author]['user'].value_counts().index[:10]
    lists = model.recommend(users, k=len(items), **NO_RULES)
    own = lists[lists['item'].isin(items[items['group'] == author]['item'])]
    is_new = own['item'] == item
    ranks[author] = {
        'new title': own[is_new]['rank'].median(),
        'best unread title': own[~is_new].groupby('user')['rank'].min().median(),
    }
table = pd.DataFrame(ranks).T
print(table, '\nMedians:', table.median().to_dict())
