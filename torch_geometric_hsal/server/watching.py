"""Follows a model file that other jobs replace."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from .log import logger, traced
from .schemas import Health
from .served import Served

#: The file is looked at so often.
POLL_SECONDS = 0.5


class _Version(NamedTuple):
    """Tells a file from the next. A `chmod` that makes it readable is a change too."""

    inode: int
    size: int
    written: float
    changed: float

    @classmethod
    def of(cls, path: Path) -> '_Version':
        try:
            status = path.stat()
        except OSError:  # Loading it says why.
            return cls(0, 0, 0, 0)
        return cls(status.st_ino, status.st_size, status.st_mtime, status.st_ctime)


class WatchedModel:
    """The last good model that a path has held.

    Attributes:
        served: A request takes it once, and so reads one model from start to end.
        health: When it was written, and whether the file still holds it.
    """

    served: Served
    health: Health

    def __init__(
        self, path: Path, min_support: int, memory_map: Path | str | None = None
    ) -> None:
        self._path, self._options = path, (min_support, memory_map)
        self._load(_Version.of(path))

    def refresh(self) -> bool:
        """Changes over to a new file, if it is good. Returns whether there was one."""
        if (version := _Version.of(self._path)) == self._tried:
            return False
        try:
            self._load(version)
        except Exception as error:
            # Those of the reader name the file and its fault, and no id.
            is_known = isinstance(error, OSError | ValueError)
            logger.error(
                'Keeping the old model: %s', error if is_known else traced(error)
            )
            self.health = Health(status='stale', written=self.health.written)
        else:
            logger.info('Changed over to the model written %s', self.health.written)
        return True

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Refreshes on a thread of its own, so that requests go on during a load.

        The model is let go at the end. uvicorn then ends the process by a signal, which
        would leave a mapped file behind.
        """
        ends = threading.Event()

        def watch() -> None:
            while not ends.wait(POLL_SECONDS):
                if self.refresh():
                    ends.wait(POLL_SECONDS)  # A request may still read the old model.
                    release_memory()

        (thread := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            ends.set()
            thread.join()
            del self.served
            release_memory()

    def _load(self, version: _Version) -> None:
        self._tried = version
        self.served = Served(self._path, *self._options)
        written = datetime.fromtimestamp(version.written, UTC)
        self.health = Health(status='ok', written=written.isoformat())


def release_memory() -> None:
    """Gives back an old model's, which its cycles and then glibc's heaps would keep."""
    gc.collect()
    if platform.libc_ver()[0] == 'glibc':
        ctypes.CDLL(None).malloc_trim(0)
