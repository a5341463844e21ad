"""The network on arrays, against its own modules."""

import copy

import numpy as np
import pytest
import torch
from checks import threads
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from shop import tables, trained, untrained

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.recommender.direct import layers
from torch_geometric_hsal.recommender.direct.network import DirectNetwork

EVENTS, ITEMS = tables()
RANDOM = np.random.default_rng(0)
RATED = EVENTS.assign(
    rating=RANDOM.integers(1, 6, len(EVENTS)),
    kind=RANDOM.choice(['loan', 'view'], len(EVENTS)),
)
REQUESTS = [
    {},
    {'at': EVENTS['time'][70]},
    {'history': ['i1']},
    {'history': EVENTS['item'][:120]},
    {'users': ['u1', 'u2'], 'recent': ['i5', 'i9']},
]


@pytest.mark.parametrize(
    ('events', 'settings'),
    [
        (EVENTS, {'num_layers': 3, 'max_items_per_user': 4, 'gap_dropout': 0}),
        (RATED, {'predict': 'loan', 'fusion': 'concat'}),
        (EVENTS, {'num_layers': 1, 'head': False, 'time_gaps': False, 'idle_share': 0}),
    ],
)
def test_lists_and_reasons_are_those_of_the_modules(monkeypatch, events, settings):
    model = untrained(**settings).fit(events, ITEMS, max_steps=1)
    generator = torch.Generator().manual_seed(0)
    for weight in model.network.parameters():  # So that those which start at 0 count.
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator)
    assert DirectNetwork.fits(model.network)
    direct = [model.recommend(**request) for request in REQUESTS]
    monkeypatch.setattr(DirectNetwork, 'fits', lambda _: False)
    model = copy.deepcopy(model)
    for request, found in zip(REQUESTS, direct):
        assert_frame_equal(found, model.recommend(**request), atol=1e-4)


def test_it_follows_the_weights_of_its_own_model(tmp_path):
    before = trained().recommend()
    model = copy.deepcopy(trained())
    for moves in (False, False, True):
        if moves:
            model.network.double().float()
        model.network.encoder.readout.bias.data += 0.1
        model.save(tmp_path / 'model')
        # Above 1, requests use a copy of the weights.
        both = (model, Recommender.load(tmp_path / 'model'))
        assert_frame_equal(
            *(x.recommend(min_support=1) for x in both), check_exact=True
        )
    assert_frame_equal(trained().recommend(), before)


@given(st.integers(0, 13), st.integers(1, 200), st.sampled_from([3, 8, 24]))
def test_products_of_any_shape(rows, columns, width):
    x, weight = (RANDOM.random((n, width), np.float32) for n in (rows, columns))
    with pytest.MonkeyPatch.context() as patch:
        for has_them in (False, True):
            patch.setattr(layers, 'HAS_WIDE_REGISTERS', has_them)
            found = layers.times_transposed(x, weight)
            np.testing.assert_allclose(found, x @ weight.T, rtol=1e-5)


def test_threads_share_a_large_product():
    x, weight = (RANDOM.random((n, 8), np.float32) for n in (130, 1500))
    with threads(2):
        found = layers.times_transposed(x, weight)
    np.testing.assert_allclose(found, x @ weight.T, rtol=1e-5)
