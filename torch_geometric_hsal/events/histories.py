"""What the users of some targets had taken by their cutoffs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._jit import kernel
from .feedback import LIKING, NEUTRAL, PREDICTED
from .index import ends_below, expand_ranges
from .store import EventStore
from .targets import Targets


@dataclass(frozen=True, eq=False)
class Histories:
    """Targets as ranges of slots, for all samplers and rules. One entry a target.

    Attributes:
        segment: The store whose slots `start` to `end - 1` are each history. That is
            the main store or, for events that come with a request, a small one that
            follows it.
        user: The users.
        start: Each history's first slot.
        end: The slot after its last.
        cutoff: The ordinal of the last event that may be read.
        limit: How many rows of the main store may be read.
        time: The time of the cutoff.
        asked_at: The time that decides what is released and withdrawn.
    """

    segment: EventStore
    user: np.ndarray
    start: np.ndarray
    end: np.ndarray
    cutoff: np.ndarray
    limit: np.ndarray
    time: np.ndarray
    asked_at: np.ndarray

    @classmethod
    def of(cls, store: EventStore, targets: 'Targets | Histories') -> 'Histories':
        """Checks and looks up targets, unless that is done already."""
        if isinstance(targets, Histories):
            return targets
        found = targets.histories if isinstance(targets, LookedUpTargets) else None
        if found is not None and found.segment is store:
            return found
        targets.check(store)
        user, cutoff = (
            x.long().contiguous().numpy() for x in (targets.user, targets.cutoff)
        )
        histories = cls.find(store, user, cutoff)
        if targets.time is None:
            return histories
        return replace(histories, asked_at=targets.time.double().contiguous().numpy())

    @classmethod
    def find(
        cls, store: EventStore, user: np.ndarray, cutoff: np.ndarray
    ) -> 'Histories':
        """The histories of users who are known to be in the store."""
        index, limit = store.index, store.limit_of(cutoff)
        start = index.user_ptr[user]
        end = ends_below(index.user_ptr, index.row, user, limit)
        time = store.time_of(limit)
        return cls(store, user, start, end, cutoff, limit, time, time.astype(float))

    @classmethod
    def at(
        cls, store: EventStore, user: np.ndarray, limit: int, asked_at: float
    ) -> 'Histories':
        """The histories within the first `limit` events. The user -1 is a new one."""
        size, is_known = len(user), user >= 0
        known, limits = user * is_known, np.array([limit]).repeat(size)
        index = store.index
        end = ends_below(index.user_ptr, index.row, known, limits * is_known)
        cutoff, time = store.last_below(limit)
        return cls(
            store,
            *(np.where(is_known, user, store.num_users), index.user_ptr[known]),
            *(end, cutoff.repeat(size), limits, time.repeat(size)),
            np.array([asked_at], float).repeat(size),
        )

    @classmethod
    def bare(
        cls,
        store: EventStore,
        items: np.ndarray,
        limit: int,
        asked_at: float,
        gap: int = 1,
    ) -> 'Histories':
        """The history of a new user, who takes `items` after the first `limit` events.

        Its events are `gap` apart, and inform no other user's predictions. The cost
        does not depend on the store's length.
        """
        (cutoff, time), ago = store.last_below(limit), _steps(gap, len(items))[-2::-1]
        now = time + len(items)
        return cls(
            store.segment(items, now - ago),
            user=np.array([store.num_users]),
            start=np.array([0]),
            end=np.array([len(items)]),
            cutoff=cutoff + len(items),
            limit=np.array([limit]),
            time=now,
            asked_at=np.array([asked_at], float),
        )

    def followed_by(self, events: dict[str, np.ndarray], gap: int) -> 'Histories':
        """One history with further events of its user, which no other user sees.

        `events` has columns of the store, at least `item`. Without a `time`, they are
        `gap` apart from the cutoff on.
        """
        store, item = self.segment, events['item']
        rows = store.index.row[self.start[0] : self.end[0]]
        time = events.get('time', self.time + _steps(gap, len(item))[1:])
        new = {PREDICTED: np.ones(len(item), bool)} | store.segment(item, time).columns
        columns = {
            name: np.append(old[rows], (new | events)[name]).astype(old.dtype)
            for name, old in store.columns.items()
        }
        order = columns['time'].argsort(kind='stable')
        columns = {name: column[order] for name, column in columns.items()}
        columns['user'][:] = 0
        now = np.maximum(self.time, columns['time'][-1])
        segment = store.with_events(columns, 1)
        segment.follows = True
        segment.has_real_times = len(rows) > 0 or 'time' in events
        return replace(
            self,
            segment=segment,
            start=np.array([0]),
            end=np.array([len(order)]),
            cutoff=self.cutoff + len(item),
            time=now,
            asked_at=np.maximum(self.asked_at, now)
            if 'time' in events
            else self.asked_at,
        )

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Any) -> 'Histories':
        segment, *columns = vars(self).values()
        return Histories(segment, *(column[rows] for column in columns))

    def recent_start(self, memory: int) -> np.ndarray:
        """The first of each history's last `memory` to `2 * memory - 1` slots.

        It moves in steps of `memory`, so a user's consecutive targets mostly share it.
        """
        num_jumps = np.maximum((self.end - self.start) // memory - 1, 0)
        return self.start + num_jumps * memory

    def last_items(self, count: int) -> np.ndarray:
        """`[T, count]`. Each history's last items, latest first, and then -1."""
        return _last_items(self.segment.index.item, self.start, self.end, count)

    def is_disliked(self, row: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Whether history `row[k]` has rated `item[k]` low on the scale."""
        if LIKING not in (columns := self.segment.columns):
            return np.zeros(item.shape, bool)
        slot = self._slots()
        return self._has(
            row, item, slot, columns[LIKING][self.segment.index.row[slot]] < NEUTRAL
        )

    def has_taken(self, row: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Whether history `row[k]` has its item `item[k]` in a predicted kind."""
        if PREDICTED not in self.segment.columns:
            return np.ones(item.shape, bool)
        slot = self._slots()
        return self._has(row, item, slot, self.segment.taken[slot] >= 0)

    def pairs(self) -> tuple[Tensor, Tensor]:
        """All pairs of a history's number and an item in it."""
        item = self.segment.index.item[self._slots()]
        row = np.arange(len(self)).repeat(self.end - self.start)
        return torch.from_numpy(row), torch.from_numpy(item).long()

    def _slots(self) -> np.ndarray:
        return expand_ranges(self.start, self.end - self.start)

    def _has(
        self, row: np.ndarray, item: np.ndarray, slot: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Which pairs are among those of all `slot`s that the mask `counts` marks."""
        own = np.arange(len(self)).repeat(self.end - self.start) << 32
        own = np.sort(np.append((own | self.segment.index.item[slot])[counts], 2**62))
        asked = row.astype(np.int64) << 32 | item
        return own[own.searchsorted(asked)] == asked


@kernel
def _last_items(
    item: np.ndarray, start: np.ndarray, end: np.ndarray, count: int
) -> np.ndarray:
    last = np.full((len(start), count), -1)
    for t in range(len(start)):
        for k in range(min(count, end[t] - start[t])):
            last[t, k] = item[end[t] - 1 - k]
    return last


def _steps(gap: int, count: int) -> np.ndarray:
    """`0, gap, ..., count * gap`, with a smaller gap where times would overflow."""
    return min(gap, 2**61 // max(count, 1)) * np.arange(count + 1)


@dataclass(frozen=True, eq=False)
class LookedUpTargets(Targets):
    """A batch's targets with their histories, which :meth:`Histories.of` then reuses.

    They pass for plain targets, so each part that makes a batch also works alone.
    """

    # No argument, so that `dataclasses.replace` does not carry it to other targets.
    histories: Histories | None = field(default=None, init=False)

    @classmethod
    def of(cls, store: EventStore, targets: Targets) -> 'LookedUpTargets':
        out = cls(**targets.tensors())
        object.__setattr__(out, 'histories', Histories.of(store, targets))
        return out
