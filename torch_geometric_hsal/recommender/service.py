from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..data import IdMaps, Targets
from ..data.build import graph_of
from ..data.event_log import EventLog
from ..data.index import GraphIndex
from ..data.targets import history_ranges
from ..evaluation.protocol import blocks, eligible_items
from .lists import top_items
from .network import Network
from .reasons import POPULAR, Reasons
from .request import Request
from .scorer import Scorer
from .weights import grown


class Service:
    """A network and the log that it recommends from, which runs oldest first.

    All else is made when first needed, so that a row of appends pays for it once.
    """

    def __init__(self, network: Network, log: EventLog) -> None:
        # The spare user is whoever comes with a bare history.
        self.network = grown(network, len(log.user_ids) + 1, len(log.item_ids))
        self.log = log
        self._scorers: dict[bool, Scorer] = {}

    @cached_property
    def graph(self) -> tuple[HeteroData, IdMaps]:
        """As from `build_graph`."""
        max_sequels = self.network.settings.max_sequels
        return graph_of(self.log, max_sequels, self.network.encoder.schema)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self.log)

    def for_users(self, user: Tensor, raw: pd.Index, request: Request) -> pd.DataFrame:
        """The lists of users, who are labelled `raw`. -1 is one with no history."""
        scorer = self._scorer(request.exclude_seen)
        return self._lists(scorer, user, raw, self._count(request) - 1, request)

    def for_history(self, items: Tensor, request: Request) -> pd.DataFrame:
        """The list of someone who has just taken `items`."""
        count, nobody = self._count(request), pd.Index([None], dtype=object)
        if len(items) == 0:
            return self.for_users(torch.tensor([-1]), nobody, request)
        if count < len(self.log):  # A guest comes last, so the later events must go.
            return Service(self.network, self.log[:count]).for_history(items, request)
        scorer = self._scorer(request.exclude_seen).for_guest(items)
        guest = torch.tensor([len(self.log.user_ids)])
        return self._lists(scorer, guest, nobody, count - 1 + len(items), request)

    def _scorer(self, exclude_seen: bool) -> Scorer:
        if exclude_seen not in self._scorers:
            data = self.graph[0]
            self._scorers[exclude_seen] = Scorer(self.network, data, exclude_seen)
        return self._scorers[exclude_seen]

    def _count(self, request: Request) -> int:
        """How many events lie up to the request's time."""
        if request.time is None or self.log.time is None:
            return len(self.log)
        return int(self.log.time.searchsorted(request.time, side='right'))

    def _lists(
        self, scorer: Scorer, user: Tensor, raw: pd.Index, cutoff: int, request: Request
    ) -> pd.DataFrame:
        index, time = scorer.index, request.time
        if time is None:
            time = self._scorer(request.exclude_seen).index.last_time
        targets = Targets(
            user.clamp(min=0),
            torch.where(user >= 0, cutoff, -1),
            time=torch.full(user.shape, time, dtype=torch.float64),
        )
        start, end = history_ranges(index, targets)
        is_new = torch.from_numpy(start == end)

        none = np.empty(0, np.int64)
        parts: list[tuple[np.ndarray, ...]] = [  # Row, rank, item, score and reason.
            (none, none, none, np.empty(0, np.float32), np.empty(0, object))
        ]
        for rows in blocks((~is_new).nonzero().view(-1), index.num_items):
            block = targets[rows]
            score, deciding = scorer.explain(block)
            row, rank, item = _choose(score, scorer, block, request)
            reason = self._reasons(index, deciding, row, item, block.user[row], cutoff)
            found = (rows[row], rank, item, score[row, item])
            parts.append((*(x.numpy() for x in found), reason))
        if is_new.any():  # They all get one list.
            rows = is_new.nonzero().view(-1)
            score = popularity(index, targets[rows[:1]], cutoff)
            _, rank, item = _choose(score, scorer, targets[rows[:1]], request)
            one = (rank, item, score[0, item], np.full(len(item), POPULAR, object))
            place = rows.numpy().repeat(len(item))
            parts.append((place, *(np.tile(x, len(rows)) for x in one)))
        return self._frame(raw, *map(np.concatenate, zip(*parts)))

    def _frame(self, raw: pd.Index, row: np.ndarray, *rest: np.ndarray) -> pd.DataFrame:
        order = row.argsort(kind='stable')
        rank, item, score, reason = (column[order] for column in rest)
        columns = {
            'user': raw.array.take(row[order]),
            'rank': rank + 1,
            'item': self.log.item_ids.raw.array.take(item),
        }
        if 'title' in self.log.items:
            columns['title'] = self.log.items['title'].array.take(item)
        return pd.DataFrame(columns | {'score': score, 'reason': reason}, copy=False)


def popularity(index: GraphIndex, target: Targets, cutoff: int) -> Tensor:
    """`[1, num_items]` scores for a target with no history: counts up to `cutoff`."""
    log = index.public
    count = np.bincount(log.item[log.ordinal <= cutoff], minlength=index.num_items)
    score = torch.from_numpy(count).float()
    offered = eligible_items(index, target, exclude_seen=False) & (score > 0)
    return score.where(offered, -torch.inf)


def _choose(
    score: Tensor, scorer: Scorer, targets: Targets, request: Request
) -> tuple[Tensor, Tensor, Tensor]:
    if request.among is not None:
        score.masked_fill_(~request.among, -torch.inf)
    return top_items(request.rules.apply(score, scorer, targets), request.k)
