"""Other relations in a batch: against loops, and never from the seed's future."""

import copy
import math
import warnings

import pytest
import torch
from batches import CAPS, assert_sorted_by_hops, every_seed, make_model
from hypothesis import given
from hypothesis import strategies as st
from literal_sampler import INTERACTS, REV_INTERACTS, latest
from relations import (
    CLICKS,
    HAS_GENRE,
    OTHERS,
    WISHES,
    release_of,
    reverse,
    rich_graphs,
    time_of,
)
from strategies import MAX_TIME
from torch.testing import assert_close
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import trim_to_layer

from torch_geometric_hsal import (
    NextItemLoader,
    SequelSampler,
    SequelSubgraph,
    TimelineSampler,
    ToSequelGraph,
    build_graph,
    evaluate,
    leave_one_out,
)
from torch_geometric_hsal.loader.next_item_loader import make_batch

HOPS = st.sampled_from([2, 1, 3])


def literal_edges(data, edge_type, node, cap, now, shows):
    """The latest edges into a node of those that `shows(edge_type, src, dst, time)`."""
    time, release = time_of(data, edge_type), release_of(data, edge_type[0]).tolist()
    if time is None and edge_type[0] == 'genre':  # An edge has its timed row's time.
        time = data['genre'].time[data[edge_type].edge_index[0]]
    found = []
    for edge, (src, dst) in enumerate(data[edge_type].edge_index.t().tolist()):
        when = None if time is None else time[edge].item()
        if dst == node and release[src] <= now and shows(edge_type, src, dst, when):
            found.append((release[src] if when is None else when, edge))
    return {edge for _, edge in latest(found, cap)}


def hops(store):
    counts = torch.tensor(store.num_sampled_nodes)
    return torch.arange(len(counts)).repeat_interleave(counts).tolist()


def assert_literal(data, batch, cap, num_hops, view_of):
    """Each node has just the edges that `view_of(node_type, node)` lets it see.

    The view is `None` for a node that must be a leaf.
    """
    assert_sorted_by_hops(batch)
    for t in OTHERS:
        (src, dst), e_id = batch[t].edge_index, batch[t].e_id
        ends = torch.stack([batch[t[0]].n_id[src], batch[t[2]].n_id[dst]])
        assert ends.equal(data[t].edge_index[:, e_id])
        assert batch[t].number.equal(e_id)
        assert batch[t[0]].batch[src].equal(batch[t[2]].batch[dst])
        got = [[] for _ in range(batch[t[2]].num_nodes)]
        for node, edge in zip(dst.tolist(), e_id.tolist()):
            got[node].append(edge)
        for node, (n_id, hop) in enumerate(
            zip(batch[t[2]].n_id.tolist(), hops(batch[t[2]]))
        ):
            view = view_of(t[2], node) if hop < num_hops else None
            expected = literal_edges(data, t, n_id, cap, *view) if view else ()
            assert sorted(got[node]) == sorted(expected)


def receivers(batch):
    """The genres, and the users and items that the events alone bring into a batch."""
    found = {t: torch.tensor(hops(batch[t])) == 0 for t in ('user', 'item')}
    for t in (INTERACTS, REV_INTERACTS, ('item', 'sequel_of', 'item')):
        found[t[0]][batch[t].edge_index[0]] = True
    return found | {'genre': torch.ones(batch['genre'].num_nodes, dtype=torch.bool)}


def views_by_seed(batch, view_of_seed):
    fed = receivers(batch)
    return lambda t, node: (
        view_of_seed(int(batch[t].batch[node])) if fed[t][node] else None
    )


@given(
    data=rich_graphs(),
    cap=CAPS,
    num_hops=HOPS,
    seed_type=st.sampled_from(['user', 'item']),
    window=st.sampled_from([None, 3]),
)
def test_seeds_at_a_time(data, cap, num_hops, seed_type, window):
    node = torch.arange(4) % data[seed_type].num_nodes
    time = torch.tensor([2, 4.5, 7, MAX_TIME + 1])
    sampler = SequelSampler(data, num_hops=num_hops, num_neighbors=cap, window=window)
    (batch,) = NodeLoader(data, sampler, (seed_type, node), time, batch_size=4)
    assert batch[seed_type].n_id[:4].equal(node)

    def view(k):
        now = time[k].item()
        oldest = now - (window or math.inf)
        return now, lambda t, src, dst, when: when is None or oldest <= when <= now

    assert_literal(data, batch, cap, num_hops, views_by_seed(batch, view))


@given(data=rich_graphs(), cap=CAPS)
def test_a_cutoff_hides_the_edges_of_its_own_time(data, cap):
    times = data[INTERACTS].time.sort().values.tolist()
    seeds = every_seed(data, [-1, len(times) // 2, 2**62])[:6]
    sampler = SequelSampler(data, num_hops=2, num_neighbors=cap)
    batch = make_batch(data, sampler, seeds)

    def view(k):
        cutoff = int(seeds.cutoff[k])
        now = {-1: -(2**62), 2**62: math.inf}.get(cutoff) or times[cutoff]
        return now - 0.25, lambda t, src, dst, when: when is None or when < now

    assert_literal(data, batch, cap, 2, views_by_seed(batch, view))


@given(
    data=rich_graphs(), cap=CAPS, time_attr=st.sampled_from(['time', 'ordinal', None])
)
def test_no_relation_shows_a_labelled_link(data, cap, time_attr):
    events = data[INTERACTS]
    pairs, time = events.edge_index[:, :4], events.get(time_attr)
    options = {'time_attr': time_attr or 'time', 'item_subgraphs': True}
    sampler = SequelSampler(data, num_hops=2, num_neighbors=cap, **options)
    time = None if time is None else time[:4]
    (batch,) = LinkLoader(
        data,
        sampler,
        (INTERACTS, pairs),
        edge_label_time=time,
        neg_sampling='triplet',
        batch_size=4,
    )

    def view(k):
        user, item = pairs[:, k].tolist()
        now = math.inf if time is None else events.time[k].item()

        def shows(t, src, dst, when):
            is_pair = {(t[0], src), (t[2], dst)} == {('user', user), ('item', item)}
            if time is None:
                return not is_pair
            return when is None or when < now

        return now - 0.25, shows

    assert_literal(data, batch, cap, 2, views_by_seed(batch, view))


@given(data=rich_graphs(), cap=CAPS)
def test_a_timeline_node_sees_what_came_before_its_event(data, cap):
    seeds = every_seed(data, [-1, 3, 8, 15])[:8]
    batch = make_batch(data, TimelineSampler(data, 2, num_neighbors=cap), seeds)
    events, fed = data[INTERACTS], receivers(batch)
    for t, row in [('user', 0), ('item', 1)]:
        event = batch[t].event_id
        assert events.edge_index[row, event[event >= 0]].equal(
            batch[t].n_id[event >= 0]
        )
        assert (event[~fed[t]] == -1).all()
    assert batch['item'].item_id.equal(batch['item'].n_id)
    assert (batch['user'].item_id[~fed['user']] == -1).all()
    for t in (INTERACTS, REV_INTERACTS):
        node = batch[t].edge_index[t[::2].index('item')]
        assert batch['item'].event_id[node].equal(batch[t].e_id)

    owner = {}  # A genre has the time of the item that it sends to.
    for t in OTHERS:
        if t[0] == 'genre':
            owner |= dict(batch[t].edge_index.t().tolist())

    def view(t, node):
        if t == 'genre':
            return view('item', owner[node])
        event = int(batch[t].event_id[node])
        now = events.time[event].item() if event >= 0 else -(2**62)
        shows = lambda t, src, dst, when: when is None or when < now  # noqa: E731
        return (now - 0.25, shows) if fed[t][node] else None

    assert_literal(data, batch, cap, 2, view)


@given(data=rich_graphs(), kind=st.sampled_from([SequelSampler, TimelineSampler]))
def test_neighbours_leave_the_events_as_they_are(data, kind):
    seeds, model = every_seed(data, [4, 15]), make_model(data, 2)
    plain, rich = (
        make_batch(data, kind(data, num_hops=2, num_neighbors=cap), seeds)
        for cap in (0, 2)
    )
    assert_close(model.encode(rich), model.encode(plain))


@pytest.fixture
def shop():
    data = HeteroData()
    data['user'].x, data['item'].x = torch.randn(2, 2), torch.randn(3, 2)
    data['genre'].x = torch.randn(2, 2)
    for t in (INTERACTS, CLICKS):
        data[t].edge_index = torch.tensor([[0, 0, 0, 0, 1], [0, 1, 2, 0, 1]])
        data[t].time = torch.arange(5)
    data[HAS_GENRE].edge_index = torch.tensor([[0, 1, 2], [0, 0, 1]])
    return ToSequelGraph(INTERACTS)(ToUndirected()(data))


def test_a_relation_covers_its_reverse_unless_that_is_named(shop):
    caps = {CLICKS: 2, reverse(HAS_GENRE): 1, HAS_GENRE: 0}
    with warnings.catch_warnings(action='error'):
        (batch,) = NodeLoader(
            shop, SequelSampler(shop, num_neighbors=caps), ('user', [0])
        )
    assert batch['rev_clicks'].e_id[:2].tolist() == [3, 2]
    assert (batch['rev_has'].num_edges, batch['has'].num_edges) == (3, 0)
    assert batch['genre'].x.equal(shop['genre'].x[batch['genre'].n_id])
    # A clicked item that was also taken is one node.
    assert sorted(batch['item'].n_id.tolist()) == [0, 1, 2]

    counts = (batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict)
    x, edges, _ = trim_to_layer(5, *counts, batch.x_dict, batch.edge_index_dict)
    assert (set(x), set(edges)) == (set(shop.node_types), set(shop.edge_types))


@pytest.mark.parametrize('kind', [SequelSampler, TimelineSampler])
def test_an_empty_relation_is_warned_of_once(shop, kind):
    with pytest.warns(
        UserWarning, match="no edges of .*'has'.*num_neighbors"
    ) as caught:
        list(NodeLoader(shop, kind(shop, num_neighbors={CLICKS: 1}), 'user'))
    assert [x.filename for x in caught] == [__file__]
    assert 'clicks' not in str(caught[0].message)
    del shop[reverse(HAS_GENRE)]
    with pytest.warns(UserWarning, match="'has'.*ToUndirected"):
        kind(shop, num_neighbors=1)


@pytest.mark.parametrize(
    ('caps', 'message'),
    [
        ({WISHES: 1}, "names .*'wishes'"),
        ({CLICKS: [5, 0.5]}, 'whole number'),
        ([5, -2], 'whole number'),
        (-2, 'whole number'),
    ],
)
def test_wrong_num_neighbors(shop, caps, message):
    with pytest.raises(ValueError, match=message):
        SequelSampler(shop, num_neighbors=caps)


def test_wrong_relations(shop):
    shop['clicks'].time = torch.tensor([0, 1, 2, 3, math.nan])
    with pytest.raises(ValueError, match='must be a number'):
        SequelSampler(shop, num_neighbors=1)
    del shop['clicks'].time
    shop['clicks'].edge_index = shop['clicks'].edge_index.flip(1)
    with pytest.raises(ValueError, match="needs a 'time'"):
        SequelSampler(shop, num_neighbors=1)
    shop['clicks'].edge_index = shop['clicks'].edge_index + 1
    with pytest.raises(ValueError, match='must be from 0 to 1'):
        SequelSampler(shop, num_neighbors=1)


def test_two_behaviours(shop):
    data = ToSequelGraph(CLICKS)(shop)
    with pytest.raises(ValueError, match=r"choose among .* with 'edge_type'"):
        SequelSampler(data)
    with pytest.raises(ValueError, match="'edge_type' must be one of"):
        SequelSampler(data, edge_type=HAS_GENRE)
    options = {'edge_type': CLICKS, 'num_neighbors': 1}
    sub = SequelSubgraph(user=0, **options)(data)
    assert sub['rev_clicks'].ordinal[:4].tolist() == [3, 2, 1, 0]
    assert sub['rev_interacts'].ordinal[:1].tolist() == [3]

    def score(graph, targets):
        (batch,) = NextItemLoader(graph, SequelSampler(graph, **options), targets)
        return torch.rand(batch['user'].batch_size, 3)

    split = leave_one_out(data, edge_type=CLICKS)
    assert evaluate(score, split, exclude_seen=False)['hsal']['all']['count'] == 1


def test_the_transform_notices_a_changed_relation(shop):
    transform = SequelSubgraph(user=0, cutoff=3, num_neighbors=-1, num_hops=1)
    assert len(transform(shop)['rev_clicks'].e_id) == 3
    shop['rev_clicks'].time = shop['rev_clicks'].time + 2
    assert len(transform(shop)['rev_clicks'].e_id) == 1
    assert len(copy.deepcopy(transform)(shop)['rev_clicks'].e_id) == 1


def test_a_seed_sees_no_later_fraction():
    data, _ = build_graph({'user': [0] * 3, 'item': [0, 1, 2], 'time': [0.1, 0.5, 0.9]})
    sampler = SequelSampler(data)
    (batch,) = NodeLoader(data, sampler, 'user', torch.tensor([0.2]))
    assert batch['item'].n_id.tolist() == [0]
    # In float32, 0.1 lies above the event's own time.
    time = data[INTERACTS].time.float()
    (batch,) = LinkLoader(data, sampler, INTERACTS, edge_label_time=time, batch_size=3)
    assert batch[REV_INTERACTS].e_id.tolist() == [0, 1, 0]
