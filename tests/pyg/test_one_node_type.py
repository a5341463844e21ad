"""Events within one node type, such as messages between people."""

import pytest
import torch
from batches import assert_equal_batches
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data, HeteroData, TemporalData
from torch_geometric.loader import LinkLoader
from torch_geometric.transforms import RandomLinkSplit

from torch_geometric_hsal import (
    NextItemLoader,
    SequelSampler,
    SubgraphHead,
    Targets,
    TimelineSampler,
    ToSequelGraph,
    build_graph,
    leave_one_out,
    time_split,
)

T = torch.tensor
GIVEN = ('person', 'writes', 'person')
WRITES, REV_WRITES = (
    ('person', 'writes', 'person_dst'),
    ('person_dst', 'rev_writes', 'person'),
)
INCOMING = ('person_dst', 'incoming_writes', 'person')
REV_INCOMING = ('person', 'rev_incoming_writes', 'person_dst')

messages = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 5)),
    min_size=1,
    max_size=16,
)


def graph_of(rows):
    return build_graph(TemporalData(*T(rows).t()), edge_type=GIVEN)[0]


def test_tables_share_one_numbering():
    events = {'user': ['cy', 'ann'], 'item': ['bob', 'cy']}
    people = {'item': ['dee', 'ann'], 'age': [40, 10]}
    data, ids = build_graph(events, people, edge_type=GIVEN, x='age')
    assert ids.user.raw.tolist() == ids.item.raw.tolist() == ['ann', 'bob', 'cy', 'dee']
    assert data[WRITES].edge_index.tolist() == [[2, 0], [1, 2]]
    for node_type in ('person', 'person_dst'):
        assert data[node_type].x.view(-1).tolist() == [10, 0, 0, 40]
    with pytest.raises(ValueError, match='text and the other numbers'):
        build_graph({'user': ['1'], 'item': [1]}, edge_type=GIVEN)


def test_every_kind_of_graph_keeps_its_indices():
    index, time, msg = T([[5, 2, 5], [2, 6, 0]]), T([30, 10, 20]), torch.randn(3, 2)
    expected, _ = build_graph(TemporalData(*index, time, msg), edge_type=GIVEN)
    assert expected[WRITES].edge_index.equal(index)
    assert expected['person'].num_nodes == expected['person_dst'].num_nodes == 7
    assert expected[INCOMING].edge_attr.equal(msg)

    x, edges = torch.randn(7, 4), {'edge_index': index, 'time': time, 'edge_attr': msg}
    hetero = HeteroData({'person': {'x': x}, GIVEN: edges})
    for transform, data in [
        (ToSequelGraph(), hetero),
        (ToSequelGraph(GIVEN), Data(x, **edges)),
        (ToSequelGraph(GIVEN), ToSequelGraph()(hetero)),
        (ToSequelGraph(), ToSequelGraph()(hetero)),
    ]:
        out = transform(data)
        assert out['person'].pop('x') is out['person_dst'].pop('x') is x
        assert_equal_batches(out, expected)
    assert hetero.edge_types == [GIVEN]
    with pytest.raises(ValueError, match="'src' and 'dst'"):
        graph_of([(-1, 0, 0)])


def test_the_head_scores_whoever_has_just_written():
    data = graph_of([(0, 1, 10), (3, 0, 20), (2, 0, 20)])
    sampler = SequelSampler(data, num_neighbors=[5, 5, 5])
    (batch,) = NextItemLoader(data, sampler, Targets(T([0]), T([1])), trends=False)
    assert (SubgraphHead(data.metadata())(batch) > 0).tolist() == [[0, 1, 0, 1]]


@given(rows=messages, kind=st.sampled_from([SequelSampler, TimelineSampler]))
def test_a_target_sees_no_incoming_edge_after_its_cutoff(rows, kind):
    data = graph_of(rows)
    (user, _), ordinal = data[WRITES].edge_index, data[WRITES].ordinal
    sampler = kind(data, num_hops=3, num_neighbors=-1)
    for batch in NextItemLoader(data, sampler, Targets(user, ordinal - 1)[:4], 1):
        k = batch['person'].input_id
        for t in (INCOMING, REV_INCOMING):
            assert (batch[t].ordinal < ordinal[k]).all()
        if kind is SequelSampler:
            received = (data[WRITES].edge_index[1] == user[k]) & (ordinal < ordinal[k])
            assert (batch[INCOMING].edge_index[1] == 0).sum() == received.sum()


@given(rows=messages, timed=st.booleans())
def test_a_link_is_hidden_in_every_relation(rows, timed):
    data, (src, dst, time) = graph_of([*rows, (0, 4, 0)]), rows[0]
    (batch,) = LinkLoader(
        data,
        SequelSampler(data, num_neighbors=[9] * 4),
        (WRITES, T([[src], [dst]])),
        edge_label_time=T([time]) if timed else None,
    )
    for t in (WRITES, REV_WRITES, INCOMING, REV_INCOMING):
        assert 0 not in batch[t].e_id
        assert not timed or (batch[t].time < time).all()


def test_an_undirected_link_needs_a_time_to_hide_its_mirror_image():
    data = graph_of([(0, 1, 5), (1, 0, 5)])
    sampler, link = SequelSampler(data, num_neighbors=[9] * 3), (WRITES, T([[0], [1]]))
    with pytest.raises(ValueError, match='undirected'):
        list(LinkLoader(data, sampler, link, neg_sampling='binary'))
    (batch,) = LinkLoader(data, sampler, link, edge_label_time=T([5]))
    assert batch.num_edges == 0


@given(rows=messages, split=st.sampled_from([leave_one_out, time_split]))
def test_a_split_holds_out_incoming_edges_with_their_events(rows, split):
    data = graph_of(rows + [(0, 1, 6)] * 9)
    for graph, _ in split(data):
        assert graph[WRITES].num_edges < data[WRITES].num_edges
        for t, like in [(INCOMING, WRITES), (REV_INCOMING, REV_WRITES)]:
            assert graph[t].edge_index.equal(graph[like].edge_index)
            assert graph[t].ordinal.equal(graph[like].ordinal)


def test_incoming_edges_of_removed_events_are_refused():
    split = RandomLinkSplit(0.2, 0.2, edge_types=WRITES, rev_edge_types=REV_WRITES)
    train, _, _ = split(graph_of([(k, k + 1, k) for k in range(5)]))
    with pytest.raises(ValueError, match=r'incoming_writes.*must mirror'):
        SequelSampler(train, num_neighbors=1)
    assert ToSequelGraph()(train)[INCOMING].edge_index.size(1) == 3
