"""What the tests of samplers and loaders share."""

import copy

import torch
from checks import WIDTH
from hypothesis import strategies as st
from literal_sampler import INTERACTS, REV_INTERACTS, Graph
from strategies import sequel_graphs
from torch.testing import assert_close

from torch_geometric_hsal import HSALGNN, Targets

CAPS = st.sampled_from([-1, 1, 2, 0, 3])


@st.composite
def graphs_with_private_events(draw, **sizes):
    data = draw(sequel_graphs(**sizes))
    if draw(st.booleans()):
        size = data[INTERACTS].num_edges
        flags = st.sampled_from([False, False, True])
        private = torch.tensor(draw(st.lists(flags, min_size=size, max_size=size)))
        data = copy.copy(data)
        data[INTERACTS].private = data[REV_INTERACTS].private = private
    return data


def every_seed(data, moments=None):
    """Each user at each moment, by default at each cutoff."""
    if moments is None:
        moments = range(-1, data[INTERACTS].num_edges)
    users = torch.arange(data['user'].num_nodes)
    return Targets(*torch.cartesian_prod(users, torch.tensor(moments)).t())


def subgraphs(batch, count):
    """A batch's `count` disjoint sub-graphs, in the ids of the whole graph."""
    graphs = [Graph(set(), set(), set()) for _ in range(count)]
    nodes = {
        t: list(zip(batch[t].batch.tolist(), batch[t].n_id.tolist()))
        for t in batch.node_types
    }
    for graph, user in nodes['user']:
        graphs[graph].users.add(user)
    for graph, item in nodes['item']:
        graphs[graph].items.add(item)
    for t in batch.edge_types:
        for j, i, edge in zip(*batch[t].edge_index.tolist(), batch[t].e_id.tolist()):
            (graph, src), (same, dst) = nodes[t[0]][j], nodes[t[2]][i]
            assert graph == same
            graphs[graph].edges.add((t, src, dst, edge))
    assert sum(len(graph.edges) for graph in graphs) == batch.num_edges
    return graphs


def assert_sorted_by_hops(batch):
    """Asserts that the counts give each node its distance from the seeds."""

    def hops(counts):
        return torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))

    hop = {t: hops(batch[t].num_sampled_nodes) for t in batch.node_types}
    found = {t: torch.where(x == 0, 0, 10**6) for t, x in hop.items()}
    for t in batch.edge_types:
        src, dst = batch[t].edge_index
        assert hop[t[2]][dst].equal(hops(batch[t].num_sampled_edges))
        found[t[0]].scatter_reduce_(0, src, hop[t[2]][dst] + 1, 'amin')
    assert_close(found, hop)
    assert {t: len(x) for t, x in hop.items()} == batch.num_nodes_dict


def assert_equal_batches(one, other):
    assert_close(one.to_dict(), other.to_dict(), rtol=0, atol=0)


def make_model(data, num_layers, **options):
    torch.manual_seed(0)
    sizes = (data['user'].num_nodes, data['item'].num_nodes, WIDTH, num_layers)
    model = HSALGNN(*sizes, num_ranks=3, **options).double().eval()
    for weight in model.parameters():  # Large enough for far nodes to matter.
        torch.nn.init.normal_(weight, std=0.5)
    return model


def untrimmed(model, batch):
    """The queries of all user nodes, with every node computed in every layer."""
    return model(model.embed(batch), batch.edge_index_dict, batch.ordinal_dict)
