"""Hashes all that numba compiles into a kernel, by following the names in its code."""

import dis
import enum
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

#: What these define changes only with their versions.
_LIBRARIES = {'llvmlite', 'numba', 'numpy', *sys.stdlib_module_names}
_VERSIONS = (sys.version, llvmlite.__version__, numba.__version__, np.__version__)
_ADDRESS = re.compile(r' at 0x|#[0-9a-f]{8}')


def fingerprint(*values: Any) -> str | None:
    """A hash of `values` and of the kernels, constants and types that they refer to.

    It is `None` if one of them is known only by its address in this process.
    """
    text = '\n'.join(_describe((_VERSIONS, values), seen=[]))
    if _ADDRESS.search(text):
        return None
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _describe(value: Any, seen: list[Any]) -> Iterator[str]:
    if isinstance(value, tuple | list):
        yield f'{type(value).__name__}{getattr(value, "_fields", "")} of {len(value)}'
        for part in value:
            yield from _describe(part, seen)
    elif isinstance(value, dict):
        yield from _describe(list(value.items()), seen)
    elif isinstance(value, set | frozenset):
        yield from _describe(sorted(value, key=repr), seen)
    elif isinstance(value, np.ndarray | np.generic):
        content = hashlib.sha256(value.tobytes()).hexdigest()
        yield f'{value.dtype} {value.shape} {content}'
    elif isinstance(value, numba.types.BaseTuple):
        kind = getattr(value, 'instance_class', None)
        yield from _describe((kind, value.types), seen)
    elif isinstance(value, numba.types.Type) or not callable(value):
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)
    elif any(value is other for other in seen):
        yield f'number {[value is other for other in seen].index(True)} again'
    else:
        seen.append(value)
        yield from _describe(_definition(value), seen)


def _definition(value: Any) -> Any:
    """What decides the meaning of a kernel, function or class."""
    if isinstance(value, Dispatcher):
        return value.targetoptions, value.locals, _body(value.py_func)
    value = inspect.unwrap(value)
    name = (getattr(value, '__module__', None) or '', getattr(value, '__name__', None))
    if isinstance(value, np.ufunc) or name[0].partition('.')[0] in _LIBRARIES:
        return name
    if isinstance(value, enum.EnumMeta):
        return name, dict(value.__members__)
    if hasattr(value, '_fields'):
        return name, value._fields, value._field_defaults
    # An extension of numba has parts that no code names, such as overloaded operators.
    source = getattr(inspect.getmodule(value), '__file__', None)
    if source is None or not Path(source).is_file():
        return object.__repr__(value)
    content = hashlib.sha256(Path(source).read_bytes()).hexdigest()
    return name, content, _body(value) if isinstance(value, FunctionType) else None


def _body(function: FunctionType) -> Any:
    """A function's instructions, and the values that they read from outside."""
    code = function.__code__
    steps = list(_instructions(code))
    names = dict.fromkeys(name for step, name in steps if step == 'LOAD_GLOBAL')
    outside = [function.__globals__.get(name) for name in names]
    outside += [cell.cell_contents for cell in function.__closure__ or ()]
    attributes = dict.fromkeys(
        name for step, name in steps if step in ('LOAD_ATTR', 'LOAD_METHOD')
    )
    for value in outside:  # The list grows, for `package.module.CONSTANT`.
        if _is_own_module(value):
            found = [vars(value).get(name) for name in attributes]
            outside += [x for x in found if not any(x is known for known in outside)]
            steps.append(('ATTRIBUTES', found))
    defaults = (function.__defaults__, function.__kwdefaults__)
    return function.__module__, code.co_name, defaults, steps, outside


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    yield 'ARGUMENTS', inspect.getargs(code)
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        else:
            yield step.opname, step.argval


def _is_own_module(value: Any) -> bool:
    is_module = isinstance(value, ModuleType)
    return is_module and value.__name__.partition('.')[0] not in _LIBRARIES
