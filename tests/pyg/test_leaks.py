"""Nothing of a label, or of a seed's future, reaches a batch or a split's graph."""

import copy

import pytest
import torch
from batches import assert_equal_batches
from hypothesis import given
from hypothesis import strategies as st
from literal_sampler import INTERACTS, REV_INTERACTS
from relations import OTHERS, reverse, rich_graphs
from torch_geometric.data import Batch, HeteroData
from torch_geometric.data.lightning import LightningNodeData
from torch_geometric.loader import LinkLoader, NodeLoader

from torch_geometric_hsal import (
    CandidateSampler,
    NextItemDataset,
    NextItemLoader,
    SequelSampler,
    SequelSubgraph,
    Split,
    Targets,
    TimelineSampler,
    ToSequelGraph,
    build_graph,
    evaluate,
    leave_one_out,
    time_split,
)
from torch_geometric_hsal.sampler import NegativeSampler

T = torch.tensor
KINDS = [SequelSampler, TimelineSampler]
BY, OF = ('row', 'by', 'user'), ('row', 'of', 'item')
UNIX = 1_600_000_000


def with_rows(data):
    """Adds a timed node for each event, with edges that have no time."""
    events = data[INTERACTS]
    data['row'].num_nodes, data['row'].time = events.num_edges, events.time
    for t, end in zip((BY, OF), events.edge_index):
        data[t].edge_index = torch.stack([torch.arange(len(end)), end])
        data[reverse(t)].edge_index = data[t].edge_index.flip(0)
    return data


def one_user(time):
    events = {'user': [0] * len(time), 'item': range(len(time)), 'time': time}
    return build_graph(events)[0]


@given(
    data=rich_graphs().map(with_rows),
    kind=st.sampled_from(KINDS),
    time_attr=st.sampled_from(['time', 'ordinal']),
    dtype=st.sampled_from([torch.long, torch.float, torch.half]),
    event=st.integers(0, 15),
)
def test_a_link_sees_one_past_whatever_its_item(data, kind, time_attr, dtype, event):
    events = data[INTERACTS]
    event %= events.num_edges
    (user, item), now = events.edge_index[:, event].tolist(), events.time[event]
    when = events[time_attr][event]
    sampler = kind(data, num_hops=3, num_neighbors=3, time_attr=time_attr)

    def sample(item):
        links, time = (INTERACTS, T([[user], [item]])), when.view(1).to(dtype)
        (batch,) = LinkLoader(data, sampler, links, edge_label_time=time)
        for key in set(batch['item'].keys()) - {'num_nodes', 'num_sampled_nodes'}:
            batch['item'][key] = batch['item'][key][1:]  # Not the item to score.
        return batch

    positive = sample(item)
    for negative in {0, data['item'].num_nodes - 1} - {item}:
        assert_equal_batches(sample(negative), positive)
    for t in (INTERACTS, REV_INTERACTS):
        assert (positive[t][time_attr] < when).all()
    for t in ('row', 'genre', *OTHERS):
        assert 'time' not in positive[t] or (positive[t].time < now).all()


@pytest.mark.parametrize('batch_size', [1, 2])
def test_supplied_negatives_need_times(batch_size):
    data = build_graph({'user': [0, 0, 1], 'item': [0, 1, 2]})[0]
    links = {'edge_label_index': (INTERACTS, T([[0, 0], [1, 2]]))}
    for label in (None, T([1, 0])):
        loader = LinkLoader(
            data, SequelSampler(data), **links, edge_label=label, batch_size=batch_size
        )
        with pytest.raises(ValueError, match=r'edge_label_time.*label away'):
            next(iter(loader))


def test_links_among_timed_rows_need_times():
    data = with_rows(one_user([10, 20]))
    with pytest.raises(ValueError, match=r"edge_label_time.*'row'"):
        list(LinkLoader(data, SequelSampler(data, num_neighbors=1), INTERACTS))


@given(data=rich_graphs().map(with_rows), kind=st.sampled_from(KINDS))
def test_a_target_sees_no_row_of_a_later_event(data, kind):
    events = data[INTERACTS]
    targets = Targets(events.edge_index[0], events.ordinal - 1)[:3]
    sampler = kind(data, num_hops=3, num_neighbors=-1)
    for batch in NextItemLoader(data, sampler, targets, batch_size=1):
        assert (batch['row'].time < events.time[batch['user'].input_id]).all()


@pytest.mark.parametrize(
    ('time_attr', 'when', 'window', 'rows'),
    [('time', 50, 15, [40, 50]), ('ordinal', 4, 2, [30, 40])],
)
def test_a_window_holds_for_rows(time_attr, when, window, rows):
    data = with_rows(one_user([10, 20, 30, 40, 50]))
    data['item'].time = torch.zeros(5)  # An item lasts, however old it is.
    sampler = SequelSampler(data, num_neighbors=9, window=window, time_attr=time_attr)
    (batch,) = NodeLoader(data, sampler, 'user', T([when]))
    assert sorted(batch['row'].time.tolist()) == rows
    assert batch[reverse(OF)].num_edges == 2


@pytest.mark.parametrize('split', [leave_one_out, lambda x: time_split(x, 0.2, 0.2)])
def test_a_split_parts_held_out_rows_from_the_graph(split):
    data = with_rows(one_user([10, 20, 30, 40, 40]))
    data['line'].num_nodes, data['line'].time = 5, data['row'].time
    lines = [('line', 'in', 'row'), ('line', 'names', 'item')]
    for t in lines:
        data[t].edge_index = torch.arange(5).repeat(2, 1)
    for graph, _ in split(data):  # The test target ties with the event before it.
        for t in (BY, OF, *lines):
            assert graph[t].edge_index[0].tolist() == [0, 1, 2]
        for t in (BY, OF):
            assert graph[reverse(t)].edge_index.flip(0).equal(graph[t].edge_index)


@pytest.mark.parametrize('key', ['release', 'time'])
def test_an_item_exists_from_its_time(key):
    series = {'item': range(6), 'series': [0] * 6, 'position': range(1, 7)}
    data, _ = build_graph({'user': [0] * 4, 'item': range(4)}, series)
    data['item'][key] = T([0, 0, 0, 0, 0, 99])
    targets = Targets(T([0]), T([3]), T([0]))
    for kind in KINDS:
        (batch,) = NextItemLoader(data, kind(data), targets)
        assert batch['item'].n_id.max() == 4
    assert SequelSubgraph(user=0)(data)['item'].n_id.max() == 4
    assert CandidateSampler(data).propose(targets).item.max() == 4
    assert NegativeSampler(data).sample(targets).blocked[0, 4:].tolist() == [0, 1]

    def newest(data, targets):
        return torch.arange(6.0).repeat(len(targets), 1)

    results = evaluate(newest, leave_one_out(data), baselines=False)
    assert results['hsal']['all']['mrr@5'] == 0.5
    data['item'][key] = data['item'][key].view(6, 1)
    with pytest.raises(ValueError, match=f"'{key}' of 'item'"):
        SequelSampler(data)


@pytest.mark.parametrize('time', [UNIX - 5, UNIX + 10, UNIX + 30])
def test_a_time_is_no_cutoff(time):
    data = one_user([UNIX + 10 * k for k in range(4)])
    sampler, targets = (
        SequelSampler(data, time_attr='ordinal'),
        Targets(T([0]), T([time])),
    )
    split = leave_one_out(data)
    for call in [
        lambda: SequelSubgraph(user=0, cutoff=time)(data),
        lambda: TimelineSampler(data).sample(T([0]), T([time])),
        lambda: list(NodeLoader(data, sampler, 'user', T([time]))),
        lambda: list(LinkLoader(data, sampler, INTERACTS, None, T([time] * 4))),
        lambda: NextItemLoader(data, sampler, targets),
        lambda: NextItemDataset(data, targets),
        lambda: CandidateSampler(data).propose(targets),
        lambda: evaluate(
            None, Split(*split[:2], split.test._replace(data=data, targets=targets))
        ),
    ]:
        with pytest.raises(ValueError, match='looks like a time'):
            call()


def test_an_ordinal_is_no_time():
    data = one_user([UNIX + 10 * k for k in range(4)])
    sampler = SequelSampler(data)
    for call in [
        lambda: list(NodeLoader(data, sampler, 'item', T([1] * 4))),
        lambda: list(LinkLoader(data, sampler, INTERACTS, None, torch.arange(4))),
        lambda: NextItemDataset(data, Targets(T([0]), T([1]), time=T([2]))),
    ]:
        with pytest.raises(ValueError, match='looks like an ordinal'):
            call()
    for cutoff in (None, 3, 4, 1000, UNIX + 31, 2**62):  # All mean the end.
        sub = SequelSubgraph(user=0, cutoff=cutoff)(data)
        assert sub[REV_INTERACTS].num_edges == 4
    (batch,) = NodeLoader(data, sampler, 'user', T([UNIX - 1]))
    assert batch.num_edges == 0


@pytest.mark.parametrize('kind', KINDS)
def test_a_loader_refuses_a_sampler_of_another_graph(kind):
    data = with_rows(one_user([40, 50, 10, 20, 30]))
    rewired, later = copy.copy(data), copy.copy(data)
    rewired[BY].edge_index = data[BY].edge_index.flip(1)
    later['row'].time = data['row'].time + 1

    def loaders(graph):
        sampler = kind(graph, num_neighbors=1)
        yield NodeLoader(data, sampler, 'user', T([20]))
        yield LinkLoader(data, sampler, INTERACTS, None, data[INTERACTS].time)

    for graph in (leave_one_out(data).train.data, rewired, later):
        for loader in loaders(graph):
            with pytest.raises(ValueError, match='is of another graph'):
                next(iter(loader))
    assert [len(list(loader)) for loader in loaders(data.clone())] == [1, 5]


@pytest.mark.parametrize(
    ('kind', 'change'),
    [
        (SequelSampler, {'max_items_per_user': 1}),
        (SequelSampler, {'max_users_per_item': 0}),
        (SequelSampler, {'num_hops': 1}),
        (SequelSampler, {'window': 0}),
        (SequelSampler, {'num_neighbors': 2}),
        (SequelSampler, {'time_attr': 'ordinal'}),
        (TimelineSampler, {'max_items_per_user': 1}),
        (TimelineSampler, {'num_hops': 1}),
    ],
)
def test_eval_loader_kwargs(kind, change):
    data, options = with_rows(one_user([1, 2, 3, 4])), {'num_neighbors': 1}
    module = LightningNodeData(
        data,
        input_train_nodes='user',
        input_train_time=T([3]),
        input_val_nodes='user',
        input_val_time=T([3]),
        node_sampler=kind(data, **options),
        eval_loader_kwargs=change,
        pin_memory=False,
    )
    (train,), (val,) = module.train_dataloader(), module.val_dataloader()
    for batch, own in [(train, options), (val, options | change)]:
        assert_equal_batches(
            batch, *NodeLoader(data, kind(data, **own), 'user', T([3]))
        )
    assert train.num_edges != val.num_edges


@pytest.mark.parametrize('caps', [2, [2, 2], {INTERACTS: 2}])
def test_num_neighbors_caps_the_events_or_is_refused(caps):
    data = one_user([1, 2, 3])
    with pytest.raises(ValueError, match='num_neighbors'):
        TimelineSampler(data, num_neighbors=caps)
    if caps == 2:
        with pytest.raises(ValueError, match='a number for each hop'):
            SequelSampler(data, num_neighbors=caps)
    else:
        (batch,) = NodeLoader(data, SequelSampler(data, num_neighbors=caps), 'user')
        assert batch[REV_INTERACTS].time.tolist() == [3, 2]


def test_no_sequel_edge_joins_two_graphs():
    data = HeteroData()
    data['user'].num_nodes, data['item'].num_nodes = 1, 3
    data[INTERACTS].edge_index = T([[0], [0]])
    data['item'].series, data['item'].position = T([7, 7, -1]), T([1, 2, 0])
    batch = ToSequelGraph()(Batch.from_data_list([data, data]))
    assert batch['sequel_of'].edge_index.tolist() == [[1, 4], [0, 3]]
    assert batch['item'].series.tolist() == [7, 7, -1] * 2


def test_evaluate_needs_targets():
    data, _ = build_graph({'user': [0] * 4, 'item': [0] * 4})
    with pytest.raises(ValueError, match=r'no test targets$'):
        evaluate(None, leave_one_out(data, test=False))
