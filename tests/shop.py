"""A small made-up book shop, for the tests of the recommender and of its processes."""

import copy
from functools import cache

import pandas as pd
import torch

from torch_geometric_hsal import Recommender, SyntheticSeries, Targets
from torch_geometric_hsal.events.histories import Histories

KINDS = {'timeline': {}, 'sequels': {'sequels': True}, 'paper': {'preset': 'paper'}}


@cache
def tables():
    """Events and items, with text ids, second editions and volumes yet to come."""
    made = SyntheticSeries(num_users=60, num_items=90, num_events=900)
    events = made.events.assign(
        user='u' + made.events['user'].astype(str),
        item='i' + made.events['item'].astype(str),
    )
    items = made.items.assign(item='i' + made.items['item'].astype(str))
    volumes = items[items['series'].notna()]
    editions = volumes[::4].assign(
        item=lambda x: x['item'] + 'b', title=lambda x: x['title'] + ', large print'
    )
    coming = volumes.loc[volumes.groupby('series')['position'].idxmax()].assign(
        item=lambda x: x['item'] + 'c',
        title=lambda x: 'After ' + x['title'],
        position=lambda x: x['position'] + 1,
        release=events['time'].max() + 1000,
    )
    return events, pd.concat([items, editions, coming], ignore_index=True)


def untrained(kind='timeline', **settings):
    return Recommender(**{'progress': False, 'max_epochs': 2} | KINDS[kind] | settings)


@cache
def trained(kind='timeline'):
    """One model for all tests. Those that change it take a copy."""
    return untrained(kind).fit(*tables())


def editable(model):
    """A copy whose weights may be changed: no scorer holds its own copy of them yet."""
    model = copy.deepcopy(model)
    model._scorers = None
    vars(model._serving).pop('scorer', None)
    return model


@torch.no_grad()
def head_inputs(model):
    """What the head's `forward` takes to score all users now, by the plain path."""
    store, network = model._serving.store, model.network
    scorer = model._serving.scorer(True, 1, len(store))
    user = torch.arange(store.num_users)
    past = Histories.of(store, Targets(user, torch.full_like(user, len(store) - 1)))
    query, sampler = network.query(scorer._batch(past)), scorer.candidates
    return query, network.table, sampler.propose(past), sampler.catalogue(past)
