"""What the tests of operators and layers share."""

from contextlib import contextmanager

import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

#: Kernels are compiled once a width and dtype, so most tests use this one, in double.
WIDTH = 6


def leaf(*shape, dtype=torch.double):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def with_gradients(out, inputs):
    """The output (a tensor or a dict of them), and a fixed mix's gradients."""
    if isinstance(out, dict):
        out = torch.cat([out[key] for key in sorted(out)])
    generator = torch.Generator().manual_seed(0)
    mix = torch.randn(out.shape, generator=generator).to(out.dtype)
    inputs = list(inputs)
    anchor = sum(0 * x.sum() for x in inputs)  # An unused input gets zeros.
    return [out, *torch.autograd.grad((out * mix).sum() + anchor, inputs)]


def assert_same(one, other, inputs, tolerance=1e-9):
    """Asserts equal outputs, and equal gradients for the inputs."""
    inputs = list(inputs)
    results = (with_gradients(out, inputs) for out in (one, other))
    assert_close(*results, atol=tolerance, rtol=tolerance)


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Calls(TorchDispatchMode):
    """Records the operators that torch runs, and the last arguments of each."""

    def __init__(self):
        super().__init__()
        self.arguments = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.arguments[str(operator)] = args
        return operator(*args, **kwargs or {})
