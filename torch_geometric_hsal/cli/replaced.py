"""The model file that `fit` overwrites.

What that model has forgotten stays forgotten, and what `update` or `forget` do to the
file during the training is applied to the new model too.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from .._mapped import files_state
from ..data import IdMap
from ..events.event_log import EventLog
from ..events.timestamps import ticks_per_second
from ..recommender import Recommender
from ..recommender.forgetting import log_without
from ..recommender.forgotten import Forgotten
from ..recommender.log_diff import added_events, changed_items
from ..recommender.spelling import Spelling, spelt
from ..recommender.storage import model_file
from .output import say


def forgotten_by(path: Path) -> Forgotten:
    """What the model at `path` has forgotten, if there is one."""
    if not path.exists() or path.stat().st_size == 0:
        return Forgotten()
    try:
        return model_file.read_forgotten(path)
    except model_file.NewerFileError:
        raise
    except ValueError:
        say(f'warning: {path} is no whole model, so nothing that it forgot is left out')
        return Forgotten()


class Replaced:
    """A model file as it was before a training, to compare with it afterwards."""

    def __init__(self, path: Path) -> None:
        self.path, self.state = path, _state(path)
        self.forgotten, self.log = forgotten_by(path), _log_of(path)

    def hand_on_changes(self, model: Recommender) -> None:
        """Applies the file's changes to `model`. The caller holds the file's lock."""
        if _state(self.path) == self.state:
            return
        now = Replaced(self.path)
        forgotten, num_events = now.forgotten - self.forgotten, len(model.events)
        model.forget_also(forgotten)
        if forgotten:
            say(
                f'{num_events - len(model.events):,} event(s) left out: {self.path} '
                f'was told to forget them during this training'
            )
        if now.log is None:
            return
        old = None if self.log is None else log_without(self.log, forgotten)
        if old is None or (events := added_events(old, now.log)) is None:
            say(
                f'warning: another fit wrote {self.path} during this training, and its '
                f'model is replaced: run any update of that time again'
            )
            return
        before, num_items = len(model.events), len(model.ids.item)
        try:
            _append(
                model,
                events,
                [*changed_items(old, now.log)],
                ticks_per_second(old.time),
            )
        except ValueError as error:
            raise ValueError(
                f'{self.path} was updated during this training, and is left as it is, '
                f'as the new model cannot take that in ({error}): run this fit again '
                f'to replace it'
            ) from None
        if len(events) or len(model.ids.item) > num_items:
            say(
                f'kept {max(len(model.events) - before, 0):,} events and '
                f'{len(model.ids.item) - num_items:,} items that {self.path} gained '
                f'during this training'
            )


def _append(
    model: Recommender, events: pd.DataFrame, items: list[pd.DataFrame], ticks: int
) -> None:
    """Appends the tables of another log, whose times have `ticks` to the second."""
    known = model.events
    own_ticks = ticks_per_second(known['time'].to_numpy() if 'time' in known else None)

    def rescaled(time: Any) -> Any:
        is_time = not (isinstance(time, bool) or pd.isna(time))
        return int(time // ticks) * own_ticks if is_time else time

    def in_own_unit(table: pd.DataFrame, *names: str) -> pd.DataFrame:
        times = table.filter(names if ticks != own_ticks else ())
        return table.assign(**times.map(rescaled))

    def respelt(raw: pd.Series, ids: IdMap) -> pd.Index:
        return Spelling(ids)(map(spelt, raw))  # The old ids may be integers.

    events = in_own_unit(events, 'time')
    for table in items:
        table = in_own_unit(table, 'release', 'withdrawn')
        model.append(
            events[:0], table.assign(item=respelt(table['item'], model.ids.item))
        )
    unused = {'rating', 'kind'}.difference(known.columns)
    events = events.drop(columns=[*unused], errors='ignore').assign(
        user=respelt(events['user'], model.ids.user),
        item=respelt(events['item'], model.ids.item),
    )
    model.append(events, allow_future=True)  # Their times were checked when added.


def _state(path: Path) -> list[tuple[int, ...]] | None:
    return files_state(path) if path.exists() else None


def _log_of(path: Path) -> EventLog | None:
    try:
        return model_file.read_just_log(path)
    except (FileNotFoundError, ValueError):
        return None
