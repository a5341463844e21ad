import pytest
import shop
import torch
from torch.testing import assert_close

from torch_geometric_hsal import build_graph, leave_one_out
from torch_geometric_hsal.data import Schema, Targets
from torch_geometric_hsal.events.hold_out import Examples
from torch_geometric_hsal.recommender import Settings
from torch_geometric_hsal.recommender.network import Network
from torch_geometric_hsal.recommender.training.optimization import RowAdam
from torch_geometric_hsal.recommender.training.trainer import _sample_for_validation


@pytest.mark.parametrize('decoupled', [True, False])
def test_row_adam_is_adam_on_the_touched_rows_and_leaves_the_rest(decoupled):
    torch.manual_seed(0)
    start, rows = torch.randn(9, 4), torch.tensor([1, 4, 7])
    table, picked = start.clone(), start[rows]
    options = {'lr': 0.1, 'weight_decay': 0.3, 'decoupled_weight_decay': decoupled}
    ours = RowAdam([table], fused=True, **options)
    plain = torch.optim.Adam([picked], **options)
    for _ in range(5):
        parts = torch.randn(2, 3, 4)  # Each row stands twice, as from two processes.
        table.grad = torch.sparse_coo_tensor(
            rows.repeat(1, 2), parts.flatten(0, 1), (9, 4), check_invariants=True
        )
        picked.grad = parts.sum(dim=0)
        ours.step()
        plain.step()
    assert_close(table, start.index_copy(0, rows, picked))


@pytest.mark.parametrize(
    'settings',
    [{}, {'head': False}, {'preset': 'paper', 'loss': 'bpr', 'dropout': 0.0}],
    ids=str,
)
def test_where_each_step_touches_all_rows_it_trains_as_dense_updates_do(settings):
    events, items = shop.tables()
    items = items[items['item'].isin(events['item'])]
    split = leave_one_out(build_graph(events, items)[0])
    dense, row_wise = (
        shop.untrained(row_wise=flag, batch_size=1000, schedule='constant', **settings)
        .fit_split(split)
        .network
        for flag in (False, True)
    )
    assert_close(row_wise.state_dict(), dense.state_dict(), atol=1e-4, rtol=0)
    assert all(weight.requires_grad for weight in row_wise.parameters())


def test_row_adam_skips_a_step_that_overflowed():
    table = torch.ones(3, 2, requires_grad=True)
    optimizer, scaler = RowAdam([table], fused=True), torch.amp.GradScaler('cpu')
    for factor in (torch.inf, 1.0):
        assert (table == 1).all()
        rows = torch.nn.functional.embedding(torch.tensor([1]), table, sparse=True)
        scaler.scale(factor * rows.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert_close(table[:, 0], torch.tensor([1, 0.999, 1]))


@pytest.mark.parametrize(
    ('num_items', 'size'), [(100, 10_000), (100_000, 5_000), (1_000_000, 1_000)]
)
def test_validation_takes_fewer_users_as_the_catalogue_grows(num_items, size):
    network = Network(Settings(hidden_channels=1), Schema(), 1, num_items)
    user = torch.arange(20_000)
    sample = _sample_for_validation(
        Examples(None, Targets(user, user)), network
    ).targets
    assert len(sample) == len(sample.user.unique()) == size
    assert sample.user.max() > 19_000


def test_a_step_changes_only_the_rows_of_its_batch():
    events, _ = shop.tables()
    spare = {'item': [f'spare {k}' for k in range(5000)]}
    split = leave_one_out(build_graph(events, spare)[0])
    split = split._replace(val=split.val._replace(targets=split.val.targets[:0]))
    first, second = (
        shop.untrained(
            row_wise=True, num_negatives=8, batch_size=8, schedule='constant'
        )
        .fit_split(split, max_steps=steps)
        .network.table
        for steps in (1, 2)
    )
    assert 8 <= (first != second).any(dim=1).sum() <= events['item'].nunique() + 8
