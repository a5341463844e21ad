"""Says in words why an item is recommended."""

import numpy as np
import pandas as pd
from torch import Tensor

from .._jit import bare_kernel
from ..data import Candidates
from ..data.event_log import EventLog
from ..data.index import GraphIndex, Log, takers_end
from ..data.schema import EARLIER_VOLUME, NEXT_VOLUME, REPEAT, SAME_GROUP, VOTE
from ..sampler.votes import REACH

FITS = 'fits your history'
POPULAR = 'popular'

#: It takes this many cases to say "often".
OFTEN = 3
#: How many of an item's latest events are searched for them.
MAX_TAKERS = 64


class Reasons:
    """Words the reasons for one log's items, by their titles or else their ids."""

    def __init__(self, log: EventLog) -> None:
        items = log.items.reindex(columns=['title', 'series', 'group'])
        self.series, self.group = items['series'].tolist(), items['group'].tolist()
        self.name = [
            raw if pd.isna(title) or title == '' else title
            for title, raw in zip(items['title'].tolist(), log.item_ids.raw.tolist())
        ]

    def __call__(
        self,
        index: GraphIndex,
        deciding: Candidates | None,
        row: Tensor,
        item: Tensor,
        user: Tensor,
        cutoff: int,
    ) -> np.ndarray:
        """The reason for each `item`, which is listed for the `user` of that `row`.

        `deciding` comes from :meth:`Scorer.explain`.
        """
        reasons = np.full(len(item), FITS, dtype=object)
        if deciding is None:
            return reasons
        at, place = (deciding.item[row] == item.view(-1, 1)).nonzero(as_tuple=True)
        kind, source = (x[row[at], place].numpy() for x in deciding[2:])
        items, users = item[at].numpy(), user[at].numpy()
        ahead = index.catalogue.position[items] - index.catalogue.position[source]
        near = np.zeros((len(at), 2), np.int64)
        _count_near(index.public, kind == VOTE, users, source, items, cutoff, near)
        columns = (x.tolist() for x in (kind, source, ahead, *near.T))
        reasons[at.numpy()] = list(map(self._word, *columns))
        return reasons

    def _word(self, kind: int, source: int, ahead: int, before: int, after: int) -> str:
        name, series = self.name[source], self.series[source]
        if kind == NEXT_VOLUME and ahead == 1:
            return f'next in {series} after {name}'
        if kind == NEXT_VOLUME:
            return f'later in {series} than {name}'
        if kind == EARLIER_VOLUME:
            return f'earlier in {series} than {name}'
        if kind == SAME_GROUP:
            return f'from {self.group[source]}, like {name}'
        if kind == REPEAT:
            return 'you took it before'
        if kind != VOTE:
            return FITS
        if after >= OFTEN:
            return f'often taken after {name}'
        if before >= OFTEN:
            return f'often taken before {name}'
        return f'taken by someone who took {name}'


@bare_kernel
def _count_near(
    log: Log,
    wanted: np.ndarray,
    user: np.ndarray,
    source: np.ndarray,
    item: np.ndarray,
    cutoff: int,
    out: np.ndarray,
) -> None:
    """Counts how often others took each `item` just before and after its `source`."""
    for k in range(len(item)):
        end = takers_end(log, source[k], cutoff) if wanted[k] else 0
        for at in range(max(log.item_ptr[source[k]], end - MAX_TAKERS), end):
            event = log.taker_slot[at]
            for other in range(max(event - REACH, 0), event + REACH + 1):
                if other < len(log.item) and log.item[other] == item[k]:
                    is_own = log.user[other] == log.user[event] != user[k]
                    if is_own and other != event and log.ordinal[other] <= cutoff:
                        out[k, int(other > event)] += 1
