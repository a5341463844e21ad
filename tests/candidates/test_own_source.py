import json
from dataclasses import dataclass
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from shop import tables, untrained
from strategies import large_graph

from torch_geometric_hsal import (
    CandidateSampler,
    ContinuationHead,
    Recommender,
    Targets,
    build_graph,
    leave_one_out,
)
from torch_geometric_hsal.candidates import CandidateSource
from torch_geometric_hsal.candidates.source import SOURCES


@dataclass(frozen=True)
class Neighbour(CandidateSource):
    """The items whose numbers follow that of the last one."""

    steps: tuple = (1, 2, 3)
    most: int = 2

    name = 'test neighbour'
    features = ('distance',)
    kinds = ('neighbour',)

    def propose(self, batch, _):
        last = batch.last_items(1)
        item = np.where(last >= 0, (last + self.steps) % batch.store.num_items, -1)
        batch.offer(item, 'neighbour', self.most, anchor=last)

    def describe(self, batch, _):
        batch.set_feature('distance', abs(batch.item - batch.last_items(1)))

    def explain(self, listed):
        return [f'beside {name}' for name in listed.of_anchors()]


def test_it_gets_only_what_is_new_and_on_offer():
    data, _ = build_graph(
        {'user': [0, 0], 'item': [1, 0], 'time': [5, 6]},
        {
            'item': range(7),
            'series': ['S', None, None, 'S', None, None, None],
            'position': range(7),
            'release': [0, 0, 9, 0, 0, 0, 0],
        },
    )
    sampler = CandidateSampler(data, 5, sources=[Neighbour((1, 2, 3, 4, 5, 6))])
    found = sampler.propose(Targets(torch.tensor([0, 0]), torch.tensor([1, -1])))
    assert found.item.tolist() == [[3, 4, 5, -1, -1], [-1] * 5]
    kinds = [sampler.kinds[kind] for kind in found.kind[0]]
    assert kinds == ['next volume', 'neighbour', 'neighbour', 'padding', 'padding']
    assert found.source[0].tolist() == [0, 0, 0, -1, -1]
    assert sampler.feature_names[52:] == ('distance',)
    assert found.features[0, :, 52].expm1().round().tolist() == [3, 4, 5, 0, 0]


def test_a_source_that_only_describes_changes_nothing_else():
    data, targets = leave_one_out(large_graph(10, 40, 300)).train
    sampler = CandidateSampler(data, sources=[Neighbour(most=0)])
    plain, found = CandidateSampler(data).propose(targets), sampler.propose(targets)
    assert found.item.equal(plain.item)
    assert found.features[:, :, :52].equal(plain.features)

    inputs = (torch.randn(len(targets), 8), torch.randn(40, 8), found)
    with pytest.raises(ValueError, match='give the head num_features=53'):
        ContinuationHead(8).candidate_logits(*inputs)
    logits = ContinuationHead(8, num_features=53).candidate_logits(*inputs)
    assert logits.isfinite().equal(found.item >= 0)


@pytest.mark.parametrize(
    ('members', 'error', 'message'),
    [
        ({'features': ('warm',)}, ValueError, "Two sources have 'warm'"),
        ({'turn': 100}, ValueError, "'turn' of 'test bad' must be below 100"),
        (
            {'propose': lambda _, batch, __: batch.offer([9], 'bad', 1)},
            ValueError,
            'Items must be from -1 to 1',
        ),
        (
            {'describe': lambda _, batch, __: batch.set_feature('bad', -1)},
            ValueError,
            "'bad' must be finite and not negative",
        ),
    ],
)
def test_mistakes_in_a_source_are_named(members, error, message):
    names = {'name': 'test bad', 'features': ('bad',), 'kinds': ('bad',)}
    source = type('Bad', (CandidateSource,), names | members)()
    data, _ = build_graph({'user': [1, 1, 0], 'item': [0, 1, 0]})
    targets = Targets(torch.tensor([0]), torch.tensor([2]))
    with pytest.raises(error, match=message):
        CandidateSampler(data, sources=[source]).propose(targets)


def test_a_class_is_no_source():
    with pytest.raises(TypeError, match='Expected a CandidateSource'):
        CandidateSampler(large_graph(2, 3, 9), sources=[Neighbour])


def test_a_model_keeps_its_source_and_needs_its_class(tmp_path, monkeypatch):
    path, source = tmp_path / 'model', Neighbour(steps=(5, 7), most=1)
    model = untrained(sources=[source], max_epochs=1).fit(*tables())
    model.save(path)
    lists, loaded = model.recommend(k=30), Recommender.load(path)
    own = lists[lists['reason'].str.startswith('beside ')]
    assert len(own) > 0 and own['reason_item'].notna().all()
    assert set(own['reason_kind']) == {'neighbour'}
    assert_frame_equal(loaded.recommend(k=30), lists)
    assert loaded.sources == (source,)
    with ZipFile(path) as archive:
        header = json.loads(archive.read('hsal.json'))
    assert 'distance' in header['features'][52:]

    monkeypatch.setattr(Neighbour, 'features', ('other',))
    with pytest.raises(ValueError, match='other features of candidates'):
        Recommender.load(path)
    monkeypatch.delitem(SOURCES, Neighbour.name)
    with pytest.raises(ValueError, match=r"'test neighbour'.* import its class first"):
        Recommender.load(path)
