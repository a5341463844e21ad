"""Sub-graphs that grow hop by hop, and bidirectional ones."""

import pytest
import torch
from batches import (
    CAPS,
    assert_sorted_by_hops,
    every_seed,
    graphs_with_private_events,
    subgraphs,
)
from hypothesis import given
from hypothesis import strategies as st
from literal_head import reverse
from literal_sampler import (
    INTERACTS,
    REV_INTERACTS,
    SEQUEL_OF,
    events_of,
    latest,
)
from relations import rich_graphs
from torch_geometric.loader import NodeLoader

from torch_geometric_hsal import NextItemLoader, SequelSampler, build_graph
from torch_geometric_hsal.data import BY_AUTHOR, HAS_TAG, HAS_WORD

T = torch.tensor


def sample(data, targets, **options):
    (batch,) = NextItemLoader(data, SequelSampler(data, **options), targets, 999)
    return batch


def literal_events(data, user, cutoff, caps, around):
    """The edges of three hops along the events."""
    visible = [
        e
        for e in events_of(data)
        if e.ordinal <= cutoff and (e.user == user or not e.private)
    ]
    own = latest([e for e in visible if e.user == user], caps[0])
    edges, shared = {(REV_INTERACTS, e.item, e.user, e.edge) for e in own}, {}
    for item in dict.fromkeys(e.item for e in own):
        for e in latest([e for e in visible if e.item == item], caps[1]):
            edges.add((INTERACTS, e.user, e.item, e.edge))
            shared.setdefault(e.user, e)
    for other in shared.keys() - {user}:
        history = [e for e in visible if e.user == other]
        if around and caps[2] >= 0:
            history = history[: history.index(shared[other]) + 1 + caps[2] // 2]
        edges |= {
            (REV_INTERACTS, e.item, other, e.edge) for e in latest(history, caps[2])
        }
    return edges


@given(
    graphs_with_private_events(), st.lists(CAPS, min_size=3, max_size=3), st.booleans()
)
def test_events_by_hop_equal_loops(data, caps, around):
    targets = every_seed(data)
    batch = sample(data, targets, num_neighbors={INTERACTS: caps}, around_shared=around)
    for graph, user, cutoff in zip(
        subgraphs(batch, len(targets)), targets.user.tolist(), targets.cutoff.tolist()
    ):
        found = {edge for edge in graph.edges if edge[0] != SEQUEL_OF}
        assert found == literal_events(data, user, cutoff, caps, around)


def test_an_item_brings_its_series_both_ways():
    items = {'item': range(9), 'series': [0] * 9, 'position': range(9)}
    data, _ = build_graph({'user': [0], 'item': [5]}, items, max_sequels=2)
    data['item'].release = T([0, 0, 0, 0, 0, 0, 0, 9, 0])
    (graph,) = subgraphs(sample(data, every_seed(data, [0]), around_shared=True), 1)
    pairs = {edge[1:3] for edge in graph.edges if edge[0] == SEQUEL_OF}
    assert pairs == {(6, 5), (5, 4), (5, 3), (4, 3), (6, 4)}


@given(rich_graphs(), st.lists(CAPS, min_size=1, max_size=4))
def test_a_node_is_in_a_sub_graph_once(data, caps):
    data = data.edge_subgraph({SEQUEL_OF: torch.arange(0)})  # Prequels lead nowhere.
    options = dict.fromkeys(data.edge_types[3:], caps)
    batch = sample(data, every_seed(data, [5, 99]), num_neighbors=options)
    assert_sorted_by_hops(batch)
    for nodes in batch.node_stores:
        assert len({*zip(nodes.batch.tolist(), nodes.n_id.tolist())}) == nodes.num_nodes
    for t in batch.edge_types:
        ends = [batch[x].n_id[end] for x, end in zip(t[::2], batch[t].edge_index)]
        assert torch.stack(ends).equal(data[t].edge_index[:, batch[t].e_id])


@given(rich_graphs())
def test_bidirectional_adds_each_reverse_edge_once(data):
    targets, options = every_seed(data, [99]), {'num_neighbors': [2, 2, 2]}
    one_way = sample(data, targets, **options)
    both = sample(data, targets, **options, subgraph_type='bidirectional')

    def edges(batch, t):
        return [*zip(*batch[t].edge_index.tolist(), batch[t].e_id.tolist())]

    for t in data.edge_types:
        back = edges(one_way, reverse(t) if reverse(t) in data.edge_types else t)
        expected = {*edges(one_way, t), *((i, j, e) for j, i, e in back)}
        assert sorted(edges(both, t)) == sorted(expected)


@pytest.fixture
def library():
    items = {
        'item': list('abcde'),
        'title': ['red fox', 'red', 'red hen sings loudly', 'blue hen', 'owl'],
        'group': ['x', 'x', 'x', 'y', None],
        'tags': ['p; q', ['q'], None, '', 'p'],
    }
    nodes = ['author', 'tag', 'word']
    return build_graph({'user': [0], 'item': ['a']}, items, nodes=nodes)[0]


def test_authors_tags_and_words_become_nodes(library):
    assert library[BY_AUTHOR].edge_index.tolist() == [[0, 1, 2, 3], [0, 0, 0, 1]]
    assert library[HAS_TAG].edge_index.tolist() == [[0, 0, 1, 4], [0, 1, 1, 0]]
    item, word = library[HAS_WORD].edge_index
    groups = sorted(item[word == k].tolist() for k in range(library['word'].num_nodes))
    assert groups == [[0, 1], [0, 1, 2], [0, 1, 2], [0, 4], [2, 3]]  # q, x, red, p, hen
    assert library[reverse(HAS_WORD)].edge_weight.equal(library[HAS_WORD].edge_weight)
    bare, _ = build_graph(
        {'user': [0], 'item': [0]}, {'item': [0]}, nodes=['author', 'word']
    )
    assert bare[BY_AUTHOR].num_edges == bare[HAS_WORD].num_edges == 0
    assert sample(bare, every_seed(bare), num_neighbors=1)['word'].num_nodes == 0
    with pytest.raises(ValueError, match="'genre', which is no column"):
        build_graph({'user': [0], 'item': [0]}, {'item': [0]}, nodes='genre')


def test_a_short_list_for_another_relation_leaves_the_events_three_hops():
    events, items = {'user': [1, 1, 0], 'item': [0, 1, 0]}, {'item': [0], 'group': [0]}
    data, _ = build_graph(events, items, nodes='author')
    batch = sample(data, every_seed(data, [2])[0], num_neighbors={BY_AUTHOR: [1]})
    assert batch['item'].n_id.tolist() == [0, 1]


def test_a_list_for_one_direction_goes_there_and_back(library):
    caps = {BY_AUTHOR: 0, HAS_TAG: 0, HAS_WORD: [1, 1]}
    batch = sample(library, every_seed(library, [0]), num_neighbors=caps)
    assert batch[reverse(HAS_WORD)].num_sampled_edges == [0, 1, 0]
    assert batch[HAS_WORD].num_sampled_edges == [0, 0, 1]
    assert batch['item'].n_id.tolist() == [0, 4]  # The rare p, which weighs most in e.
    with pytest.raises(ValueError, match='a list for each direction'):
        list(NodeLoader(library, SequelSampler(library, num_neighbors=caps), 'item'))
