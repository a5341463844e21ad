"""Items as seeds, as scored nodes with a past, and as negatives."""

import pytest
import torch
from batches import CAPS, assert_sorted_by_hops, graphs_with_private_events, subgraphs
from hypothesis import given
from hypothesis import strategies as st
from literal_sampler import INTERACTS, Graph, events_of, literal_subgraph, view_of_link
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.sampler import NegativeSampling

from torch_geometric_hsal import SequelSampler, TimelineSampler, build_graph

OPTIONS = st.fixed_dictionaries(
    {
        'order': st.integers(0, 2),
        'max_items_per_user': CAPS,
        'max_users_per_item': CAPS,
        'max_new_users': CAPS,
    }
)


def reaching(graph, node_type, seed, num_hops=99):
    """The part of a sub-graph whose messages reach the seed in so many hops."""
    nodes, edges = {(node_type, seed)}, set()
    for _ in range(num_hops):
        edges = {e for e in graph.edges if (e[0][2], e[2]) in nodes}
        nodes |= {(t[0], src) for t, src, _, _ in edges}
    users, items = ({x for t, x in nodes if t == own} for own in ('user', 'item'))
    return Graph(users, items, edges)


@given(
    data=graphs_with_private_events(),
    options=OPTIONS,
    time=st.integers(0, 10),
    num_hops=st.sampled_from([None, 1, 2]),
)
def test_item_seeds(data, options, time, num_hops):
    size = data['item'].num_nodes
    sampler = SequelSampler(data, num_hops=num_hops, **options)
    (batch,) = NodeLoader(
        data, sampler, 'item', torch.full((size,), time), batch_size=size
    )
    assert batch['item'].n_id[:size].tolist() == list(range(size))
    assert_sorted_by_hops(batch)
    for item, graph in enumerate(subgraphs(batch, size)):
        whole = literal_subgraph(data, None, time, item=item, **options)
        assert graph == reaching(whole, 'item', item, num_hops or 99)


@given(data=graphs_with_private_events(), options=OPTIONS, timed=st.booleans())
def test_scored_items_have_their_past_without_the_link(data, options, timed):
    events = sorted(events_of(data), key=lambda e: e.edge)
    sampler = SequelSampler(data, item_subgraphs=True, **options)
    (batch,) = LinkLoader(
        data,
        sampler,
        INTERACTS,
        edge_label_time=data[INTERACTS].time if timed else None,
        neg_sampling='binary',
        batch_size=len(events),
    )
    assert_sorted_by_hops(batch)
    user, item = batch[INTERACTS].edge_label_index
    assert batch['user'].batch[user].equal(batch['item'].batch[item])
    scored = batch['item'].n_id[item].view(2, -1).t().tolist()
    for label, items, graph in zip(
        events, scored, subgraphs_of_links(batch, len(events))
    ):
        assert items[0] == label.item
        view = options | view_of_link(events, label, 'time' if timed else None)
        parts = [
            reaching(literal_subgraph(data, label.user, **view), 'user', label.user)
        ]
        for x in items:
            whole = literal_subgraph(data, label.user, item=x, **view)
            parts.append(reaching(whole, 'item', x))
        assert graph == sorted(edge for part in parts for edge in part.edges)


def subgraphs_of_links(batch, count):
    """The edges of each link's sub-graphs, which may each have a copy of one."""
    graphs = [[] for _ in range(count)]
    for t in batch.edge_types:
        src, dst = batch[t].edge_index
        columns = (batch[t[2]].batch[dst], batch[t[0]].n_id[src], batch[t[2]].n_id[dst])
        for link, *edge in torch.stack([*columns, batch[t].e_id]).t().tolist():
            graphs[link].append((t, *edge))
    return map(sorted, graphs)


@pytest.mark.parametrize('kind', [SequelSampler, TimelineSampler])
@pytest.mark.parametrize('attr', ['release', 'time'])
@pytest.mark.parametrize('time_attr', ['time', 'ordinal'])
@pytest.mark.parametrize('weight', [None, [1.0, 3, 0, 4]])
def test_negatives_are_released(kind, attr, time_attr, weight):
    events = {'user': [0] * 3, 'item': [2, 1, 0], 'time': [-5, 10, 30]}
    data, _ = build_graph(events, {'item': range(4)})
    data['item'][attr] = torch.tensor([10, 0, 5, 20])
    torch.manual_seed(0)
    weight = weight and torch.tensor(weight)
    (batch,) = LinkLoader(
        data,
        kind(data, time_attr=time_attr),
        INTERACTS,
        edge_label_time=data[INTERACTS][time_attr],
        neg_sampling=NegativeSampling('triplet', 2000, dst_weight=weight),
        batch_size=3,
    )
    drawn = batch['item'].n_id[batch['item'].dst_neg_index]
    # At the first link nothing is out, and the first to come out stands in.
    expected = torch.tensor([[0.0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 1, 1]])
    expected *= 1 if weight is None else weight
    expected /= expected.sum(dim=1, keepdim=True)
    share = torch.stack([x.bincount(minlength=4) for x in drawn]) / 2000
    assert (share > 0).equal(expected > 0)
    assert (share - expected).abs().max() < 0.04
