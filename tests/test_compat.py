import runpy
import sys
from types import SimpleNamespace

import pytest
import torch
from lightning.pytorch.strategies import DDPStrategy
from torch_geometric.nn import SimpleConv

from torch_geometric_hsal import _compat
from torch_geometric_hsal.ops import dropout
from torch_geometric_hsal.ops.fallback import fused_or_plain


@pytest.fixture
def renamed(monkeypatch):
    """A torch without the private names. The real one needs them to run at all."""
    monkeypatch.setattr(_compat, 'torch', SimpleNamespace())
    monkeypatch.setattr(_compat, 'forward_ad', SimpleNamespace())


def test_the_installed_libraries_have_every_name():
    x = torch.zeros(1)
    assert not _compat.in_function_transform()
    assert not _compat.in_vmap()
    assert not _compat.is_batched_gradient(x)
    assert not _compat.has_propagate_hooks(SimpleConv())
    assert _compat.tensor_version(x) == _compat.tensor_version(x)
    assert _compat.tensor_version(x) != _compat.tensor_version(x.add_(1))
    options = _compat.ddp_options(DDPStrategy(static_graph=True))
    assert options == {'start_method': 'popen', 'static_graph': True}


def test_importing_needs_no_private_name(monkeypatch):
    with monkeypatch.context() as patch:
        for name in [x for x in sys.modules if x.startswith('torch._')]:
            patch.setitem(sys.modules, name, None)
        patch.setitem(sys.modules, 'torch', SimpleNamespace(Tensor=int, nn=torch.nn))
        names = runpy.run_path(_compat.__file__)
    assert names['in_function_transform']()


def test_without_the_names_operators_take_the_plain_path(renamed):
    x = torch.ones(1000)
    assert fused_or_plain(pytest.fail, torch.neg, x).equal(-x)
    assert dropout(x, 0.3).max() == pytest.approx(1 / 0.7)  # Not rounded to 1/256.
    assert _compat.is_batched_gradient(x)
    assert _compat.gomp_parallel() is None


def test_without_the_names_checks_still_hold(renamed):
    _compat.assert_on_device(torch.tensor(True), 'fine')
    with pytest.raises(RuntimeError, match='amiss'):
        _compat.assert_on_device(torch.tensor(False), 'amiss')
    tensor = SimpleNamespace(is_inference=lambda: False)
    assert _compat.tensor_version(tensor) != _compat.tensor_version(tensor)
    assert _compat.has_propagate_hooks(torch.nn.Identity())
    assert _compat.ddp_options(object()) is None
