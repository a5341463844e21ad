import copy
from dataclasses import replace

import pytest
import torch
from batches import every_seed
from checks import WIDTH, assert_same
from hypothesis import given, settings
from hypothesis import strategies as st
from literal_head import literal_scores
from literal_sampler import INTERACTS, REV_INTERACTS, SEQUEL_OF
from relations import CLICKS, HAS_GENRE, OTHERS, TIMED, reverse, rich_graphs, time_of
from torch.nn.functional import cross_entropy
from torch.testing import assert_close
from torch_geometric.explain import (
    AttentionExplainer,
    CaptumExplainer,
    Explainer,
    GNNExplainer,
)
from torch_geometric.loader import DataLoader, LinkLoader, NeighborLoader, NodeLoader
from torch_geometric.typing import WITH_EDGE_TIME_NEIGHBOR_SAMPLE

from torch_geometric_hsal import (
    NextItemDataset,
    NextItemLoader,
    SequelSampler,
    SequelSubgraph,
    SubgraphHead,
    SyntheticSeries,
    Targets,
    TimelineSampler,
    build_graph,
    evaluate,
    leave_one_out,
)
from torch_geometric_hsal.loader import next_item_loader
from torch_geometric_hsal.sampler import NegativeSampler

SAMPLERS = st.sampled_from(
    [
        {'num_neighbors': [3, 2, 3], 'around_shared': True},
        {'num_neighbors': [-1, -1, -1]},
        {'num_neighbors': 2, 'num_hops': 3, 'subgraph_type': 'bidirectional'},
    ]
)


def make_head(data, batch=None, **options):
    """With weights so large that every term matters."""
    torch.manual_seed(0)
    head = SubgraphHead(data.metadata(), WIDTH, **options).double()
    if batch is not None:
        head(batch)  # Sizes the weights of the edges' features.
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return head


def batch_of(data, targets, negatives=None, **options):
    sampler = SequelSampler(data, **options)
    (batch,) = NextItemLoader(data, sampler, targets, len(targets), negatives=negatives)
    return batch


def with_features(data):
    for t in (CLICKS, reverse(CLICKS)):
        data[t].edge_attr = torch.stack([data[t].number.sin(), data[t].time], dim=1)
    for t in (HAS_GENRE, reverse(HAS_GENRE)):
        data[t].edge_weight = data[t].number / 4
    return data


@pytest.fixture(scope='module')
def stage():
    log = SyntheticSeries(num_users=12, num_items=30, num_events=90)
    return leave_one_out(build_graph(log.events, log.items)[0]).val


@settings(max_examples=12)
@given(data=rich_graphs().map(with_features), options=SAMPLERS)
def test_both_paths_equal_loops(data, options):
    targets = every_seed(data, [-1, data[INTERACTS].num_edges - 1])[[0, 1, -1]]
    batch = batch_of(data, targets, **options)
    fused, plain = (make_head(data, batch, fused=x) for x in (True, False))
    alone = [batch_of(data, targets[k], **options) for k in range(3)]
    expected = torch.stack([literal_scores(fused, x) for x in alone])
    assert_same(fused(batch), expected, fused.parameters(), tolerance=1e-5)
    plain.load_state_dict(fused.state_dict())
    expected = torch.stack([literal_scores(plain, x) for x in alone])
    assert_same(plain(batch), expected, plain.parameters(), tolerance=1e-5)


@settings(max_examples=15)
@given(data=rich_graphs(), options=SAMPLERS, cutoff=st.integers(0, 15))
def test_scores_do_not_depend_on_the_future(data, options, cutoff):
    events = data[INTERACTS]
    cutoff %= events.num_edges
    now = events.time[events.ordinal == cutoff]
    kept = dict.fromkeys((INTERACTS, REV_INTERACTS), events.ordinal <= cutoff)
    kept |= {t: time_of(data, t) < now for t in TIMED}
    head, targets = make_head(data), every_seed(data, [cutoff])
    past = data.edge_subgraph(kept)
    assert_close(*(head(batch_of(x, targets, **options)) for x in (data, past)))


def test_every_relation_takes_part():
    @settings(max_examples=8)
    @given(rich_graphs().map(with_features))
    def note_gradients(data):
        batch = batch_of(data, every_seed(data, [99]), num_neighbors=[-1] * 3)
        head = make_head(data, batch)
        head(batch).sum().backward()
        for name, weight in head.named_parameters():
            if weight.grad is not None and weight.grad.any():
                used.add(tuple(name.split('.')[-2:]))

    used = set()
    note_gradients()
    for t in (INTERACTS, REV_INTERACTS, SEQUEL_OF, *OTHERS):
        assert ('__'.join(t), 'log_gate') in used
    assert ('__'.join(CLICKS), 'attr_weight') in used


@pytest.mark.parametrize('num_clicks', [0, 30])
def test_the_sampled_loss_of_a_whole_catalogue_is_the_cross_entropy(stage, num_clicks):
    """A clicked item that the events lead to as well has two nodes."""
    data, targets = copy.copy(stage.data), stage.targets
    clicks = torch.cartesian_prod(torch.arange(num_clicks), torch.arange(12))
    data[reverse(CLICKS)].edge_index = clicks.t()
    negatives = NegativeSampler(data, 100, exclude_seen=False)
    head, whole = make_head(data), batch_of(data, targets, num_neighbors=-1)
    sampled = batch_of(data, targets, negatives, num_neighbors=-1)
    sampled.negatives.blocked.copy_(sampled.negatives.item == targets.item.view(-1, 1))
    expected = cross_entropy(head(whole), targets.item)
    assert_same(head.loss(sampled), expected, head.parameters(), tolerance=1e-5)
    assert_close(head.loss(whole), expected)


def test_popularity_is_never_left_out_in_silence(stage, monkeypatch):
    (data, targets), head = stage, make_head(stage.data)
    at_end, at_last = (
        replace(targets, cutoff=torch.full_like(targets.cutoff, cutoff))
        for cutoff in (2**62, data[INTERACTS].ordinal.max())
    )
    monkeypatch.setattr(next_item_loader, 'MAX_CATALOGUE_TRENDS', 30)
    assert_close(head(batch_of(data, at_end)), head(batch_of(data, at_last)))
    for batch in (batch_of(*stage), batch_of(data, at_end, NegativeSampler(data))):
        with pytest.raises(ValueError, match='popularity of all'):
            head(batch)


def test_on_top_of_other_scores(stage):
    head, batch = make_head(stage.data), batch_of(*stage, num_neighbors=[2, 1, 2])
    torch.nn.init.ones_(head.lin_out.bias)
    torch.nn.init.zeros_(head.lin_out.weight)
    torch.nn.init.zeros_(head.trend_weight)
    scores = torch.randn(len(stage.targets), 30).double()
    scores[:, 3] = -torch.inf
    out = head(batch, scores.requires_grad_())
    assert out.isinf().equal(scores.isinf())
    assert_close(head(batch, scores + 7), out)
    out[:, 4].sum().backward()
    assert all(x.grad.isfinite().all() for x in (scores, head.lin_out.weight))

    is_sampled = torch.zeros_like(scores, dtype=torch.bool)
    is_sampled[batch['item'].batch, batch['item'].n_id] = True
    gain = head(batch, scores) - (scores.log_softmax(1) + torch.tensor(30).log())
    assert (gain > 1e-6).equal(is_sampled & scores.isfinite())
    with pytest.raises(ValueError, match="'scores' must have the shape"):
        head(batch, scores[:, 1:])


def test_every_loader_gives_the_same_scores(stage):
    data, head = stage.data, make_head(stage.data)
    sampler, user = SequelSampler(data), stage.targets.user[:4]
    time, last = data[INTERACTS].time.max().repeat(4), data[INTERACTS].ordinal.max()
    targets = Targets(user, last.repeat(4))
    expected = head(*NextItemLoader(data, sampler, targets, trends=False))
    (batch,) = NodeLoader(data, sampler, ('user', user), time, batch_size=4)
    assert_close(head(batch, num_items=30), expected)
    links = (INTERACTS, torch.stack([user, torch.arange(4)]))
    (batch,) = LinkLoader(
        data, sampler, links, None, time.double() + 1e-3, batch_size=4
    )
    batch[INTERACTS].edge_label_time = time
    assert_close(head(batch, num_items=30), expected)
    (batch,) = DataLoader(NextItemDataset(data, targets, SequelSubgraph()), 4)
    batch['user'].seed_time = time
    assert_close(head(batch, num_items=30), expected)
    with pytest.raises(ValueError, match='SequelSampler'):
        head(*NextItemLoader(data, TimelineSampler(data), targets))


@pytest.mark.skipif(not WITH_EDGE_TIME_NEIGHBOR_SAMPLE, reason='needs pyg-lib')
def test_neighbor_loader(stage):
    data = copy.copy(stage.data)  # PyG's sampler would bring no earlier volumes.
    data[SEQUEL_OF].edge_index = torch.empty(2, 0, dtype=torch.long)
    data[SEQUEL_OF].ordinal = torch.arange(0)
    seeds = {
        'input_nodes': ('user', torch.arange(4)),
        'input_time': data[INTERACTS].time.median().repeat(4),
        'batch_size': 4,
    }
    head, hops = make_head(data), [-1, -1, -1]
    (ours,) = NodeLoader(data, SequelSampler(data, num_neighbors=hops), **seeds)
    (theirs,) = NeighborLoader(data, hops, time_attr='time', **seeds)
    assert_close(head(theirs, num_items=30), head(ours, num_items=30))
    (shared,) = NeighborLoader(data, hops, seeds['input_nodes'], batch_size=4)
    with pytest.raises(ValueError, match='disjoint=True'):
        head(shared)


def test_learns_series_with_no_ids_and_serves_another_log():
    def split_of(seed):
        log = SyntheticSeries(num_users=150, num_items=300, num_events=2500, seed=seed)
        return leave_one_out(build_graph(log.events, log.items)[0])

    torch.manual_seed(0)
    data, targets = split_of(0).train
    head = SubgraphHead(data.metadata(), WIDTH).double()
    optimizer = torch.optim.Adam(head.parameters(), 0.03)
    options = {'num_neighbors': [5, 3, 4], 'around_shared': True}
    for batch in NextItemLoader(
        data, SequelSampler(data, **options), targets, 64, True
    ):
        optimizer.zero_grad()
        head.loss(batch).backward()
        optimizer.step()
    results = evaluate(
        lambda *stage: head(batch_of(*stage, **options)), split_of(1), baselines=False
    )
    assert results['hsal']['continuation']['hr@5'] > 0.7


def test_stored_weights_fit_a_new_head(stage):
    data = copy.copy(stage.data)
    data[REV_INTERACTS].edge_attr = torch.randn(data[REV_INTERACTS].num_edges, 3)
    batch = batch_of(data, stage.targets)
    head, new = make_head(data, batch), SubgraphHead(data.metadata(), WIDTH).double()
    new.load_state_dict(head.state_dict())
    assert_close(new(batch), head(batch))
    batch[REV_INTERACTS].edge_attr = batch[REV_INTERACTS].edge_attr[:, 0]
    with pytest.raises(ValueError, match='had 3 features'):
        new(batch)


@pytest.mark.parametrize(
    'make',
    [
        lambda: GNNExplainer(epochs=2),
        lambda: CaptumExplainer('Saliency'),
        AttentionExplainer,
    ],
    ids=['GNNExplainer', 'Captum', 'attention'],
)
def test_explainers(make):
    """User 0 took item 0. User 1 went on from it to item 1, and also took item 2."""
    events = {'user': [1, 1, 1, 0], 'item': [0, 1, 2, 0]}
    series = {'item': [0, 1], 'series': ['a', 'a'], 'position': [1, 2]}
    data = build_graph(events, series)[0]
    batch = batch_of(
        data, Targets(data[INTERACTS].edge_index[0, 3:], torch.tensor([3]))
    )

    class ScoreOfItem1(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = make_head(data)

        def forward(self, x_dict, edge_index_dict):
            return self.head(batch)[:, 1:2]

    config = {'mode': 'regression', 'task_level': 'graph', 'return_type': 'raw'}
    explainer = Explainer(ScoreOfItem1(), make(), 'model', config, None, 'object')
    x_dict = {t: torch.zeros(batch[t].num_nodes, 1) for t in batch.node_types}
    masks = explainer(x_dict, batch.edge_index_dict).edge_mask_dict
    assert all(masks[t].any() for t in batch.edge_types)
    if make is not AttentionExplainer:
        item = batch['item'].n_id[batch[REV_INTERACTS].edge_index[0]]
        assert (masks[REV_INTERACTS] != 0)[item > 0].equal(item[item > 0] == 1)


def test_compiles_to_one_graph(stage):
    head, batch = make_head(stage.data), batch_of(*stage)
    compiled = torch.compile(head, fullgraph=True, backend='eager')
    assert_same(compiled(batch), head(batch), head.parameters())


def test_autocast(stage):
    head, batch = make_head(stage.data), batch_of(*stage)
    expected = head(batch)
    with torch.autocast('cpu', torch.bfloat16):
        out = head.float()(batch)
    assert_close(out.double(), expected, atol=0.5, rtol=0.1)


@pytest.mark.parametrize('device', ['meta', 'cuda'])
def test_off_the_cpu(stage, device):
    """`meta` fails wherever a card would be waited for, or a tensor left behind."""
    if device == 'cuda' and not torch.cuda.is_available():
        pytest.skip('needs a CUDA card')
    head, batch = make_head(stage.data), batch_of(*stage, NegativeSampler(stage.data))
    expected = head.loss(batch)
    loss = head.to(device).loss(batch.to(device))
    loss.backward()
    assert head.lin_out.weight.grad.device.type == device
    if device == 'cuda':
        assert_close(loss.cpu(), expected)
