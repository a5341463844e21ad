"""Keeps compiled kernels on disk.

numba's own cache watches only a kernel's file, not the kernels and constants that it
takes from others. It also fails on a damaged file, passes over a read-only folder, and
has an index that two processes can overwrite for each other.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
import uuid
import warnings
from pathlib import Path
from typing import Any

from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult

from .fingerprint import fingerprint

_CHECKSUM_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """One file for each compilation of a kernel, named by all that went into it."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        """The stored compilation, or `None` if no folder has an intact one."""
        context.refresh()
        for path in (paths := self._paths(signature, context.codegen())):
            with contextlib.suppress(OSError):
                stored = path.read_bytes()
                checksum, payload = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
                if hashlib.sha256(payload).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        if paths:
            _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        """Stores a compilation in the first folder that takes it."""
        paths = self._paths(signature, result.codegen)
        # Code that holds addresses of this process is of no use to another.
        if not paths or result.lifted or result.library.has_dynamic_globals:
            return
        payload = serialize.dumps(result._reduce())
        for path in paths:
            with contextlib.suppress(OSError):
                return _write_whole(path, hashlib.sha256(payload).digest() + payload)
        warnings.warn(
            'Compiled kernels cannot be stored, so each run compiles them anew. Set '
            'NUMBA_CACHE_DIR to a folder that can be written to.',
            stacklevel=1,  # One place, so that it is shown once.
        )

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        function = self._kernel.py_func
        source = inspect.getfile(function)
        key = fingerprint(self._kernel, signature, codegen.magic_tuple())
        if key is None or not os.path.exists(source):
            return []
        name = f'{Path(source).stem}.{function.__name__.strip("<>")}-{key}.nbc'
        locators = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if config.CACHE_DIR:
            locators.insert(0, caching.UserProvidedCacheLocator)
        return [Path(x(function, source).get_cache_path(), name) for x in locators]


@functools.cache
def _announce_compiling() -> None:
    # Only from this level up is a message shown where logging is not set up.
    logging.getLogger('torch_geometric_hsal').warning(
        'Compiling kernels for this machine; later runs will find them ready'
    )


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f'{uuid.uuid4().hex}.tmp')
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
