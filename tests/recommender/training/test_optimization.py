import pytest
import shop
import torch
from checks import threads
from torch.testing import assert_close

from torch_geometric_hsal import build_graph, leave_one_out
from torch_geometric_hsal.recommender.training.optimization import (
    RowAdam,
    clip_gradients,
    make_optimizer,
    orthogonalize,
)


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


@pytest.mark.parametrize('by_value', [False, True])
def test_sparse_gradients_are_clipped_as_torch_clips_dense_ones(by_value):
    rows = torch.sparse_coo_tensor(
        [[2, 0, 2]], torch.arange(6.0).view(3, 2), (4, 2), check_invariants=True
    )
    weights, expected = ([torch.zeros(4, 2) for _ in range(3)] for _ in range(2))
    weights[0].grad, expected[0].grad = rows, rows.to_dense()
    weights[1].grad, expected[1].grad = -torch.ones(4, 2), -torch.ones(4, 2)
    clip_gradients(weights, 0.5, by_value)
    utils = torch.nn.utils
    (utils.clip_grad_value_ if by_value else utils.clip_grad_norm_)(expected, 0.5)
    for weight, other in zip(weights[:2], expected):
        assert_close(weight.grad.to_dense(), other.grad)


def plainly_orthogonalized(matrix):
    """The polynomial, applied to the singular values themselves."""
    left, values, right = torch.linalg.svd(matrix, full_matrices=False)
    values = values / values.norm()
    for _ in range(4):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize('shape', [(8, 24), (24, 8), (1, 5)])
def test_singular_values_come_near_one(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(1e-4 * torch.randn(shape)))
    assert values.min() > 0.6 and values.max() < 1.25
    assert not orthogonalize(torch.zeros(shape)).any()


@pytest.mark.parametrize('num_threads', [1, 2])
def test_muon_steps_equal_the_definition(num_threads):
    torch.manual_seed(0)
    weights = [torch.randn(k % 4 + 2, 4, dtype=torch.float64) for k in range(11)]
    expected, momenta = [x.clone() for x in weights], [0] * len(weights)
    optimizer = RowAdam([{'params': weights, 'muon': True}], lr=0.1, weight_decay=0.5)
    for _ in range(3):
        for k, weight in enumerate(weights[1:], 1):  # The first has no gradient.
            weight.grad = grad = torch.randn_like(weight)
            momenta[k] = 0.95 * momenta[k] + grad
            step = plainly_orthogonalized(grad + 0.95 * momenta[k])
            expected[k] = 0.95 * expected[k] - 0.03 * max(weight.shape) ** 0.5 * step
        with threads(num_threads):
            optimizer.step()
    assert_close(weights, expected)


def test_a_muon_step_that_overflowed_is_skipped():
    weight = torch.ones(3, 2, requires_grad=True)
    optimizer = RowAdam([{'params': [weight], 'muon': True}], fused=True)
    scaler = torch.amp.GradScaler('cpu')
    for factor in (torch.inf, 1.0):
        assert (weight == 1).all()
        scaler.scale(factor * weight.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (weight < 1).all()
    assert_close(optimizer.state[weight]['exp_avg'], torch.full((3, 2), 0.05))


def test_each_weight_is_trained_once_and_only_matrices_by_muon():
    network = (
        model := shop.untrained(muon=True).fit(*shop.tables(), max_steps=1)
    ).network
    groups = make_optimizer(network, model._serving.store).param_groups
    names = {weight: name for name, weight in network.named_parameters()}
    assert sorted(names[x] for y in groups for x in y['params']) == sorted(
        names.values()
    )
    (matrices,) = (group['params'] for group in groups if group.get('muon'))
    kinds = {names[x].split('.')[3] for x in matrices}
    assert kinds == {'lins', 'updates', 'fusion'}
