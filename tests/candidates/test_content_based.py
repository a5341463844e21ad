import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.nn.functional import normalize
from torch.testing import assert_close

from torch_geometric_hsal import CandidateSampler, Targets, build_graph, leave_one_out
from torch_geometric_hsal.candidates.content_based import (
    RECENT,
    SIMILARITY_FEATURES,
    ContentSource,
)
from torch_geometric_hsal.candidates.words_and_vectors import (
    SimilarVectors,
    SimilarWords,
)

SIZE = 120
RNG = np.random.default_rng(0)
TITLES = [
    ' '.join(f'w{k}' for k in RNG.integers(90, size=RNG.integers(1, 7)))
    for _ in range(SIZE)
]
VECTORS = torch.from_numpy(RNG.normal(size=(SIZE, 6))).float()
EVENTS = {'user': RNG.integers(6, size=150), 'item': RNG.integers(SIZE - 20, size=150)}
RELEASE = np.where(np.arange(SIZE) % 5 == 0, np.arange(SIZE), -1)
ALONE = {'series': False, 'votes': False, 'groups': False, 'new_items': False}


def plain_cosines(name):
    if name == 'vectors':
        return (normalize(VECTORS) @ normalize(VECTORS).t()).clamp(min=0).numpy()
    matrix = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(
        TITLES
    )
    return (matrix @ matrix.T).toarray()


def graph(events=EVENTS):
    items = {
        'item': range(SIZE),
        'title': TITLES,
        'features': VECTORS,
        'release': RELEASE,
    }
    return build_graph(
        events | {'time': range(len(events['user']))}, items, content=True
    )[0]


def plain_features(cosine):
    """`cosine` is with the last items, latest first."""
    rank, best = np.arange(len(cosine)), [*sorted(cosine, reverse=True), 0]
    means = [
        np.average(cosine, weights=x**rank)
        for x in (ContentSource.fast_decay, ContentSource.decay, 1)
    ]
    recency = 0.4 / (1 + cosine.argmax()) * (best[0] > 0)
    return [20 * x for x in (*[*cosine, 0, 0][:3], *means, best[0], recency, best[1])]


@pytest.mark.parametrize(
    'source', [SimilarWords(list_size=SIZE), SimilarVectors(list_size=SIZE)], ids=repr
)
def test_equals_a_search_of_all_items(source):
    data, name, cosines = graph(), source.name, plain_cosines(source.name)
    switches = {'words': False, 'vectors': False, name: True}
    sampler = CandidateSampler(data, 16, **ALONE, **switches, sources=[source])
    targets = leave_one_out(data).train.targets
    found = sampler.propose(targets)
    columns = [sampler.feature_names.index(f'{name}_{x}') for x in SIMILARITY_FEATURES]
    for t, (user, cutoff) in enumerate(
        zip(targets.user.tolist(), targets.cutoff.tolist())
    ):
        past = EVENTS['item'][: cutoff + 1]
        history = past[EVENTS['user'][: cutoff + 1] == user][::-1]
        last = history[:RECENT]
        total = ContentSource.decay ** np.arange(len(last)) @ cosines[last]
        total[history] = total[int(targets.time[t]) < RELEASE] = 0
        item = found.item[t][found.item[t] >= 0].numpy()
        first = np.sort(total[total > 0])[::-1][:4]
        assert sorted(total[item[:4]], reverse=True) == pytest.approx(first, abs=1e-5)
        is_left = ~np.isin(np.arange(SIZE), [*past, *item[:4]]) & (total > 0)
        new = np.sort(total[is_left])[::-1][:2]
        assert sorted(total[item[4:]], reverse=True) == pytest.approx(new, abs=1e-5)
        assert not np.isin(item[4:], past).any()

        expected = np.array([plain_features(cosines[last, k]) for k in item]).reshape(
            -1, 9
        )
        share = 10 * expected[:, 4:5] / expected[:, 4].max(initial=1e-9)
        features = found.features[t, : len(item), columns].expm1().numpy()
        np.testing.assert_allclose(features, np.hstack([expected, share]), atol=1e-4)
        anchor = found.source[t, : len(item)].numpy()
        assert cosines[anchor, item] == pytest.approx(
            cosines[last][:, item].max(axis=0)
        )


def test_batching_and_later_events_change_nothing():
    targets = leave_one_out(graph()).train.targets
    targets = targets[targets.cutoff < 80]
    expected = CandidateSampler(graph()).propose(targets)
    sampler = CandidateSampler(graph({name: x[:80] for name, x in EVENTS.items()}))
    alone = [sampler.propose(targets[t]) for t in reversed(range(len(targets)))]
    assert_close([torch.cat(x[::-1]) for x in zip(*alone)], list(expected))


def test_cells_find_most_of_the_nearest():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(3000, 12, generator=generator)
    data, _ = build_graph(
        {'user': range(200), 'item': range(200)}, {'item': range(3000)}
    )
    data['item'].x = x
    sampler = CandidateSampler(data, 40, **ALONE, vectors='x')
    found = sampler.propose(Targets(torch.arange(200), torch.arange(200))).item[:, :10]
    nearest = (normalize(x[:200]) @ normalize(x).t()).topk(11).indices[:, 1:]
    assert (found[:, :, None] == nearest[:, None]).any(dim=1).float().mean() > 0.8
    assert len(CandidateSampler(data).feature_names) == 52
    with pytest.raises(ValueError, match="'y' of 'item' must be a tensor"):
        CandidateSampler(data, vectors='y')


def test_a_group_offers_its_new_items_to_its_biggest_readers():
    group = [0, 0, 0, 0, 1, 1] + [-1] * 20
    events = {'user': [0] * 23 + [1], 'item': [0, 1, 4, *range(6, 26), 2]}
    items = {'item': range(26), 'group': [x if x >= 0 else None for x in group]}
    data, _ = build_graph(events, items)
    targets = Targets(torch.tensor([0, 0]), torch.tensor([22, 23]))
    found = CandidateSampler(data, 32, votes=False, new_items=True).propose(targets)
    assert [sorted(row) for row in found.item[:, :3].tolist()] == [
        [-1, 2, 3],
        [-1, 3, 5],
    ]
    assert found.source[0, :2].tolist() == [1, 1]


@pytest.mark.parametrize('num_negatives', [20, 500])
def test_what_nobody_takes_is_no_negative(num_negatives):
    data, targets = leave_one_out(graph()).train
    taken = data['interacts'].edge_index[1]
    torch.manual_seed(0)
    for new_items in (None, False):
        sampler = CandidateSampler(
            data, num_negatives=num_negatives, new_items=new_items
        )
        pools = [sampler.negatives(targets) for _ in range(5)]
        drawn = torch.cat([pool.item[~pool.blocked.all(dim=0)] for pool in pools])
        assert torch.isin(drawn, taken).all() == (new_items is None)
