"""Matches ids given as text, as in files and URLs, to a model's ids of any type."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from ..data import IdMap
from ..events.event_log import EventLog
from ..io.cells import as_text

_INTEGER = re.compile(r'0|-?[1-9]\d{0,19}')


def spelt(raw: object) -> str:
    """The text that stands for an id."""
    return raw if isinstance(raw, str) else as_text(raw)


def refuse_ids_spelt_alike(old: EventLog | None, new: EventLog) -> None:
    """Raises if `new` has two ids such as 17 and '17', unless `old` had them too."""
    for name in ('user', 'item'):
        ids, earlier = _id_maps(new, name), _id_maps(old, name) if old else []
        if ids != earlier and (twins := _twins(ids)):
            for text in sorted(twins - _twins(earlier)):
                raise ValueError(
                    f'Column {name!r} has the id {text!r}, which the log also spells '
                    f'alike but as another type: give both as text, or both as numbers'
                )


def _id_maps(log: EventLog, name: str) -> list[IdMap]:
    maps = (getattr(x, f'{name}_ids') for x in (log, log.seen_only))
    return [x for x in maps if len(x)]


def _twins(maps: list[IdMap]) -> set[str]:
    """The texts that spell more than one of the ids."""
    types = {x.raw.inferred_type for x in maps}
    if types in ({'string'}, {'integer'}):
        return set()
    ids = {raw for x in maps for raw in x.raw.tolist()}
    return {text for text, count in Counter(map(spelt, ids)).items() if count > 1}


class Spelling:
    """Finds the ids that texts spell. A new one is an integer where all others are."""

    def __init__(self, ids: IdMap) -> None:
        others = (raw for raw in ids.raw.tolist() if not isinstance(raw, str))
        self._known = {as_text(raw): raw for raw in others}
        self._are_numbers = pd.api.types.is_numeric_dtype(ids.raw)

    def __call__(self, texts: Iterable[str]) -> pd.Index:
        raw = [self._known.get(text, self._new(text)) for text in texts]
        return pd.Index(raw, dtype=object, tupleize_cols=False)

    def _new(self, text: str) -> str | int:
        return int(text) if self._are_numbers and _INTEGER.fullmatch(text) else text
