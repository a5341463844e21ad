"""Answers checked requests from one loaded model."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .._mapped import files_state, mapped
from ..io.cells import as_text
from ..recommender import Recommender
from ..recommender.spelling import Spelling, spelt
from .schemas import Answer, Entry, ListRequest, RecommendRequest, SimilarRequest


class UnknownIdError(LookupError):
    """A request names a user or an item that the model lacks."""


class Served:
    """A model that has answered once, so that no request waits for its indexes.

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

    def recommend(self, asked: RecommendRequest) -> Answer:
        if (asked.user is None) == (asked.history is None):
            raise ValueError("Give either 'user' or 'history'")
        user = None if asked.user is None else [asked.user]
        table = self._model.recommend(
            self._ids('user', user, asked.on_unknown),
            history=self._ids('item', asked.history, asked.on_unknown),
            recent=self._ids('item', asked.recent, asked.on_unknown),
            exclude_seen=asked.exclude_seen,
            novelty=asked.novelty,
            **self._rules(asked),
        )
        return _answer(table)

    def similar(self, asked: SimilarRequest) -> Answer:
        item = self._ids('item', [asked.item], asked.on_unknown)
        return _answer(self._model.similar(item, **self._rules(asked)))

    def _ids(self, noun: str, texts: list[str] | None, on_unknown: str) -> Any:
        """The model's own error would show a real id, as an example of their type."""
        if texts is None:
            return None
        raw, known = self._spellings[noun](texts), getattr(self._model.ids, noun)
        for text, one in zip(texts, raw):
            if on_unknown == 'raise' and one not in known:
                raise UnknownIdError(f'Unknown {noun} {text!r:.200}')
        return raw

    def _rules(self, asked: ListRequest) -> dict[str, Any]:
        """The arguments that both methods take. Those not asked keep their defaults."""
        rules = {name: getattr(asked, name) for name in ListRequest.model_fields} | {
            # A shop has items that the model lacks.
            'among': self._ids('item', asked.among, 'ignore'),
            'exclude': self._ids('item', asked.exclude, 'ignore'),
            'on_unknown': 'ignore',
            'min_support': self._min_support,
        }
        return {name: value for name, value in rules.items() if value is not None}


def _indexed_model(path: Path, min_support: int) -> Recommender:
    return Served(path, min_support)._model


def _answer(table: pd.DataFrame) -> Answer:
    item, score, reason = (table[x].tolist() for x in ('item', 'score', 'reason'))
    title = table['title'].tolist() if 'title' in table else [None] * len(item)
    entries = [
        Entry(
            rank=at + 1,
            item=spelt(item[at]),
            title=as_text(title[at]) or None,
            score=round(score[at], 4),
            reason=reason[at],
        )
        for at in range(len(item))
    ]
    return Answer(items=entries, shortened=bool(table.attrs['shortened']))
