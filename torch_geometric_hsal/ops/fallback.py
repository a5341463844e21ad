"""Falls back to plain torch where more is needed than a value and its gradient."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._compat import in_function_transform, is_batched_gradient


def needs_plain_path() -> bool:
    """Whether this runs under `torch.func`, forward-mode autograd, export or tracing.

    The first two cannot differentiate a kernel. The others record a program that must
    run without this package.
    """
    return (
        in_function_transform()
        or torch.compiler.is_exporting()
        or torch.jit.is_tracing()
    )


def fused_or_plain(
    fused: Callable[..., Tensor], plain: Callable[..., Tensor], *inputs: Tensor | None
) -> Tensor:
    """Returns `fused(*inputs)`, with all the derivatives of the equal `plain(*inputs)`.

    `fused` needs only a first-order backward pass. When `plain` computes the gradient
    instead, that pass is called with `None` as its gradient.
    """
    if needs_plain_path():
        return plain(*inputs)
    out = fused(*inputs)
    # A compiled graph has no double backward in any case.
    if torch.compiler.is_compiling() or not out.requires_grad:
        return out
    return _ChooseBackward.apply(out, plain, *inputs)


class _ChooseBackward(torch.autograd.Function):
    """Computes the gradient with the kernel's backward pass, or else with `plain`.

    Only in the backward pass is it known whether that will be differentiated too.
    """

    @staticmethod
    def forward(ctx: Any, out: Tensor, plain: Any, *inputs: Tensor | None) -> Tensor:
        ctx.plain = plain
        ctx.save_for_backward(*inputs)
        return out.detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        needed, create_graph = ctx.needs_input_grad[2:], torch.is_grad_enabled()
        if not (create_graph or is_batched_gradient(grad) or needs_plain_path()):
            return grad, None, *(None for _ in needed)
        with torch.enable_grad():
            # Views, so that an input which was computed from another counts once.
            inputs = [
                x.view_as(x) if need else x
                for x, need in zip(ctx.saved_tensors, needed)
            ]
            out = ctx.plain(*inputs)
        wanted = [x for x, need in zip(inputs, needed) if need]
        options = {'create_graph': create_graph, 'allow_unused': True}
        grads = iter(torch.autograd.grad(out, wanted, grad.to(out.dtype), **options))
        return None, None, *(next(grads) if need else None for need in needed)
