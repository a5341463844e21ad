"""The private names of torch, PyG, Lightning and numba that have no public one.

Any release may rename them. So each is looked up only when it is used, and where it
is missing, the answer is the one that leads to the slower, safe path.
"""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

#: The steps of `MessagePassing.propagate` that take hooks, as `register_*` names them.
PROPAGATE_HOOKS = tuple(
    f'{step}_{when}_hook'
    for step in ('propagate', 'message', 'aggregate', 'message_and_aggregate')
    for when in ('forward_pre', 'forward')
)
_HOOK_DICTS = tuple(f'_{name}s' for name in PROPAGATE_HOOKS)


def in_function_transform() -> bool:
    """Whether this runs under `torch.func` or forward-mode autograd."""
    try:
        return (
            torch._C._are_functorch_transforms_active()
            or forward_ad._current_level >= 0
        )
    except AttributeError:
        return True


def in_vmap() -> bool:
    """Whether this runs under `torch.vmap`."""
    try:
        functorch = torch._C._functorch
        levels = functorch.get_interpreter_stack() or ()
        return any(x.key() == functorch.TransformType.Vmap for x in levels)
    except AttributeError:
        return True


def is_batched_gradient(grad: Tensor) -> bool:
    """Whether `grad` comes from `torch.autograd.grad(is_grads_batched=True)`."""
    try:
        return torch._C._functorch.is_legacy_batchedtensor(grad)
    except AttributeError:
        return True


def tensor_version(tensor: Tensor) -> object:
    """A value that changes when the tensor is written to in place."""
    if tensor.is_inference():  # Such a tensor keeps no count.
        return 0
    return getattr(tensor, '_version', object())  # A new object equals no earlier one.


def assert_on_device(condition: Tensor, message: str) -> None:
    """Raises `RuntimeError` unless the condition holds, without waiting for a GPU."""
    if hasattr(torch, '_assert_async'):
        torch._assert_async(condition, message)
    elif not condition:
        raise RuntimeError(message)


def gomp_parallel() -> Callable[..., None] | None:
    """The function that starts torch's OpenMP threads, if its runtime is GNU's."""
    try:
        return ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (AttributeError, OSError):
        return None


def has_propagate_hooks(conv: torch.nn.Module) -> bool:
    """Whether a `MessagePassing` layer has hooks that only `propagate` calls."""
    return any(getattr(conv, name, True) for name in _HOOK_DICTS)


def ddp_options(strategy: Any) -> dict[str, Any] | None:
    """The arguments that Lightning's `DDPStrategy` was made with, if they are known.

    They serve only to refuse early what would fail later with a worse message.
    """
    try:
        return {'start_method': strategy._start_method, **strategy._ddp_kwargs}
    except AttributeError:
        return None


def ignore_cache_errors(kernel: Any) -> None:
    """Keeps a damaged cache or a full disk from failing the call of a numba kernel."""
    try:
        cache = kernel._cache
        load, save, clear = cache.load_overload, cache.save_overload, cache.flush
    except AttributeError:
        return

    def attempt(step: Callable[..., Any], *args: Any) -> Any:
        try:
            return step(*args)
        except Exception:  # Which error unpickling raises depends on the bytes.
            with suppress(OSError):
                clear()
            return None

    cache.load_overload = partial(attempt, load)
    cache.save_overload = partial(attempt, save)
