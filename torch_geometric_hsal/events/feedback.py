"""What an event says beyond its item: its rating and its kind."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .ids import IdMap

#: The events' attributes in a graph, and their columns in a store.
LIKING, KIND, PREDICTED = FEEDBACK_ATTRS = ('liking', 'event_kind', 'is_predicted')

#: A *liking* is a rating scaled to [0, 1]. An event without one counts as four stars of
#: five, since its user chose the item.
UNRATED = 0.75
#: Below this, the lower half of the scale, an item is disliked.
NEUTRAL = 0.5
#: A column with more different values does not count as kinds.
MAX_KINDS = 64


def check_feedback(events: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """The columns `rating` and `kind`, if in `names`. It warns of unusable ones."""
    columns = {}
    for name in filter(events.__contains__, names):
        try:
            if list(events).count(name) > 1:
                raise ValueError('the table has it twice')
            columns[name] = (_as_ratings if name == 'rating' else _as_kinds)(
                events[name]
            )
        except (OverflowError, TypeError, ValueError) as error:
            warnings.warn(
                f"The events' column {name!r} is ignored: {error}", stacklevel=5
            )
    return {name: column for name, column in columns.items() if column.notna().any()}


def as_kinds(kinds: Any) -> tuple[str, ...] | None:
    """Normalizes the names of kinds, from a list or a comma-separated string."""
    if kinds is None:
        return None
    listed = kinds if pd.api.types.is_list_like(kinds) else str(kinds).split(',')
    if not (spelt := tuple(_as_kinds(pd.Series([*listed], dtype=object)).dropna())):
        raise ValueError(f"'predict' must name a kind of event, got {kinds!r}")
    return spelt


@dataclass(frozen=True, eq=False)
class Feedback:
    """How a log's ratings and kinds are read. Appending keeps scale and numbers.

    Attributes:
        scale: The lowest and the highest rating, or `None` without ratings.
        kinds: The kinds, or `None` without any. An event without one counts as of the
            first: the commonest of those that are predicted.
        predict: The kinds that are predicted, or `None` for all.
    """

    scale: tuple[float, float] | None = None
    kinds: IdMap | None = None
    predict: tuple[str, ...] | None = None

    @classmethod
    def fit(
        cls, rows: pd.DataFrame, predict: tuple[str, ...] | None, earlier: 'Feedback'
    ) -> 'Feedback':
        """Finds the scale and kinds of checked rows, keeping those of `earlier`."""
        scale, kinds = earlier.scale, earlier.kinds
        if scale is None and 'rating' in rows:
            # A log of only fours and fives holds no dislikes.
            scale = min(float(rows['rating'].min()), 1.0), float(rows['rating'].max())
        if 'kind' not in rows and predict is None:
            return cls(scale, kinds)
        counts = rows.get('kind', pd.Series()).value_counts().sort_index()
        if predict is not None:
            for kind in sorted(set(predict) - set(counts.index)):
                raise ValueError(
                    f"'predict' names the kind {kind!r}, but the events have "
                    f'{counts.index.tolist() or "no usable column of kinds"}'
                )
        if kinds is None and len(counts):
            order = counts.sort_values(ascending=False, kind='stable').index
            kinds = IdMap(
                sorted(order, key=lambda kind: kind not in (predict or order))
            )
        return cls(scale, kinds, predict).extended(rows)

    @property
    def names(self) -> list[str]:
        """The columns of a table that it reads."""
        known = {'rating': self.scale, 'kind': self.kinds}
        return [name for name, value in known.items() if value is not None]

    def extended(self, rows: pd.DataFrame) -> 'Feedback':
        """With the kinds that checked rows add."""
        if self.kinds is None or 'kind' not in rows:
            return self
        known = self.kinds.raw.tolist()
        new = sorted(set(rows['kind'].dropna().unique()) - set(known))
        if new and len(known + new) > MAX_KINDS:
            raise ValueError(
                f'The events bring {len(new)} new kind(s), such as {new[-1]!r}, to the '
                f"model's {len(known)}, and it holds {MAX_KINDS} at most: give rare "
                f'kinds one name, or leave their rows out'
            )
        return replace(self, kinds=IdMap(known + new))

    def warn_of_unread(self, events: pd.DataFrame) -> None:
        """Warns, once for both, of ratings and kinds that the log does not keep."""
        unread = [
            name
            for name in ('rating', 'kind')
            if name not in self.names and name in events
            if events[name].notna().any(axis=None)
        ]
        if unread:
            warnings.warn(
                f"The events' {' and '.join(f'{name}s' for name in unread)} are "
                f'ignored, as the model was fitted without: fit anew to use them',
                stacklevel=4,
            )

    def log_columns(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """`rating` as given, or NaN, and the number of each `kind`, or -1."""
        if not self.names:
            return {}
        given, columns = rows.reindex(columns=self.names), {}
        if self.scale is not None:
            columns['rating'] = given['rating'].to_numpy(np.float64, copy=True)
        if self.kinds is not None:
            kind = given['kind'].astype(object)
            columns['kind'] = self.kinds.find(kind).numpy().astype(np.int32)
        return columns

    def store_columns(self, log: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The store's likings, kinds and `is_predicted`, from `log_columns`."""
        columns = {}
        if self.scale is not None:
            low, high = self.scale
            liking = (log['rating'] - low) / (high - low if high > low else np.nan)
            liking = np.nan_to_num(liking.clip(0, 1), nan=UNRATED)
            columns[LIKING] = liking.astype(np.float32)
        if self.kinds is not None:
            columns[KIND] = log['kind'].clip(0, MAX_KINDS - 1)
            if self.predict is not None:
                is_predicted = np.append(self.kinds.raw.isin(self.predict), True)
                columns[PREDICTED] = is_predicted[log['kind']]
        return columns


def _as_ratings(column: pd.Series) -> pd.Series:
    if column.dtype.kind in 'mM':
        raise ValueError('it holds times')
    if column.dtype.kind not in 'biuf':
        column = column.astype(object).mask(column.isin(['']))
    rating = pd.to_numeric(column, errors='coerce').astype(float)
    if (bad := column.notna() & ~np.isfinite(rating)).any():
        raise ValueError(f'{column[bad].tolist()[0]!r:.40} is no finite number')
    return rating


def _as_kinds(column: pd.Series) -> pd.Series:
    code, values = pd.factorize(column)
    if len(values) > MAX_KINDS:
        raise ValueError(f'it has over {MAX_KINDS} different values')
    # Beside a missing one, pandas makes floats of whole numbers.
    text = [str(x).removesuffix('.0' * isinstance(x, float)) for x in values]
    kinds = np.array([*(x.strip().casefold() or None for x in text), None], object)
    return pd.Series(kinds[code], column.index, dtype=object)
