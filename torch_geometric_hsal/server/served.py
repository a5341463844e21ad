"""The model that answers, which is swapped when another job replaces its file."""

import ctypes
import gc
import platform
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pandas as pd
from pydantic import BaseModel

from .._mapped import files_state, mapped
from ..io.cells import as_text
from ..recommender import Recommender
from ..recommender.spelling import Spelling, spelt
from .guards import logger, traced
from .schemas import (
    Answer,
    Health,
    RecommendRequest,
    Shelf,
    SimilarRequest,
    UpNextRequest,
)

#: The interval at which the file is checked for a change.
POLL_SECONDS = 0.5
_CELLS: dict[str, Callable[[Any], Any]] = {
    'item': spelt,
    'title': lambda title: as_text(title) or None,
    'series': spelt,
    'score': lambda score: round(score, 4),
    'reason_item': lambda item: spelt(item) or None,
}
_Answer = TypeVar('_Answer', bound=BaseModel)


class UnknownIdError(LookupError):
    """A request names a user or an item that the model lacks."""


class Served:
    """A loaded model, warmed up so that no request waits for its indexes.

    With a folder as `memory_map`, one process loads and indexes it for all.

    Raises:
        ValueError: If the file holds no model that can answer.
    """

    def __init__(
        self, path: Path, min_support: int, memory_map: Path | str | None = None
    ) -> None:
        self._min_support = min_support
        if memory_map is None:
            self._model = Recommender.load(path)
        else:
            load = partial(_indexed_model, path.resolve(), min_support)
            self._model = mapped(memory_map, load, key=files_state(path))
        ids = self._model.ids
        self._spellings = {'user': Spelling(ids.user), 'item': Spelling(ids.item)}
        user, item = spelt(ids.user.raw[0]), spelt(ids.item.raw[0])
        # Unchecked, as these ids may be longer than a request's.
        self.recommend(RecommendRequest.model_construct(user=user))
        self.recommend(RecommendRequest.model_construct(history=[item]))
        self.similar(SimilarRequest.model_construct(item=item))

    def knows(self, noun: str, text: str | None) -> bool:
        """Whether the model has this `user` or `item`."""
        known = getattr(self._model.ids, noun)
        return text is not None and self._spellings[noun]([text])[0] in known

    def recommend(self, *asked: RecommendRequest) -> list[Answer]:
        """Answers requests that differ only in their user, as the next two do."""
        arguments = self._for_users(asked)
        return _answers(Answer, self._model.recommend(**arguments), arguments['users'])

    def up_next(self, *asked: UpNextRequest) -> list[Shelf]:
        arguments = self._for_users(asked)
        return _answers(Shelf, self._model.up_next(**arguments), arguments['users'])

    def similar(self, *asked: SimilarRequest) -> list[Answer]:
        items = self._ids('item', [x.item for x in asked], asked[0].on_unknown)
        table = self._model.similar(items, **self._arguments(asked[0], 'item'))
        return _answers(Answer, table, items)

    def _for_users(self, batch: Sequence[UpNextRequest]) -> dict[str, Any]:
        asked, users = batch[0], [x.user for x in batch if x.user is not None]
        if (asked.user is None) == (asked.history is None):
            raise ValueError("Give either 'user' or 'history'")
        whom = {'users': self._ids('user', users or None, asked.on_unknown)} | {
            name: self._ids('item', getattr(asked, name), asked.on_unknown)
            for name in ('history', 'recent')
        }
        return self._arguments(asked, 'user') | whom

    def _ids(self, noun: str, texts: list[str] | None, on_unknown: str) -> Any:
        """Unknown ids are refused here, as the model's own error shows a real one."""
        if texts is None:
            return None
        raw, known = self._spellings[noun](texts), getattr(self._model.ids, noun)
        for text, one in zip(texts, raw):
            if on_unknown == 'raise' and one not in known:
                raise UnknownIdError(f'Unknown {noun} {text!r:.200}')
        return raw

    def _arguments(self, asked: Any, subject: str) -> dict[str, Any]:
        """The keywords for the model: all of a request but its `subject`."""
        return {name: value for name, value in asked if name != subject} | {
            # A shop has items that the model lacks.
            'among': self._ids('item', asked.among, 'ignore'),
            'exclude': self._ids('item', asked.exclude, 'ignore'),
            'on_unknown': 'ignore',
            'min_support': self._min_support,
        }


def _indexed_model(path: Path, min_support: int) -> Recommender:
    return Served(path, min_support)._model


def _answers(
    kind: type[_Answer], table: pd.DataFrame, owners: pd.Index | None
) -> list[_Answer]:
    """The list of each owner, or of the one history."""
    columns: dict[str, list[Any]] = {name: x.tolist() for name, x in table.items()}
    columns |= {x: [*map(_CELLS[x], columns[x])] for x in _CELLS if x in columns}
    lines, shortened = defaultdict(list), {*table.attrs.get('shortened', ())}
    for cells in zip(*columns.values()):
        lines[cells[0]].append({'title': None} | dict(zip(columns, cells)))
    return [
        kind.model_validate({'items': lines[x], 'shortened': x in shortened})
        for x in ([None] if owners is None else owners)
    ]


class _Version(NamedTuple):
    """Differs once a file is replaced or changed, also by a `chmod`."""

    inode: int
    size: int
    written: float
    changed: float

    @classmethod
    def of(cls, path: Path) -> '_Version':
        try:
            status = path.stat()
        except OSError:  # The attempt to load it reports the cause.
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
            # The reader's messages name the file and its fault, but never an id.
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

        The model is released at the end: uvicorn then ends the process by a signal,
        which would leave a memory-mapped file behind.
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
    """Frees an old model, which reference cycles and glibc's heaps would hold on to."""
    gc.collect()
    if platform.libc_ver()[0] == 'glibc':
        ctypes.CDLL(None).malloc_trim(0)
