import pytest
import torch
from checks import threads
from shop import tables, untrained
from torch.testing import assert_close

from torch_geometric_hsal.recommender.training.optimization import (
    RowAdam,
    make_optimizer,
    orthogonalize,
)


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
def test_steps_equal_the_definition(num_threads):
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


def test_a_step_that_overflowed_is_skipped():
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
    network = (model := untrained(muon=True).fit(*tables())).network
    groups = make_optimizer(network, model._serving.store).param_groups
    names = {weight: name for name, weight in network.named_parameters()}
    assert sorted(names[x] for y in groups for x in y['params']) == sorted(
        names.values()
    )
    (matrices,) = (group['params'] for group in groups if group.get('muon'))
    kinds = {names[x].split('.')[3] for x in matrices}
    assert kinds == {'lins', 'updates', 'fusion'}
