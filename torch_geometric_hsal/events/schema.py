"""The names and layouts that graphs, batches and models agree on."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

INTERACTS = ('user', 'interacts', 'item')
#: The edges that `build_graph(nodes='author')` adds. Import it from `data`.
BY_AUTHOR = ('item', 'by_author', 'author')
#: Those of `nodes='tag'`.
HAS_TAG = ('item', 'has_tag', 'tag')
#: Those of `nodes='word'`.
HAS_WORD = ('item', 'has_word', 'word')

#: The `release` of an item that has always been out.
ALWAYS_OUT = -(2**63)

#: The number of a candidate's features, with the default sources and no content.
NUM_FEATURES = 52
#: The feature that is positive if the candidate has an event up to the cutoff.
WARM = 24
#: The number of time windows in which an item's recent events are counted.
NUM_TRENDS = 3
#: The number of buckets for time gaps, on a log2 scale.
NUM_GAPS = 32
#: Times between events from this up all count as equally long.
LONGEST_WAIT = np.int64(2**NUM_GAPS)


def reverse_of(edge_type: EdgeType) -> EdgeType:
    """The type of the same edges the other way round, as `ToUndirected` names it."""
    src, name, dst = edge_type
    return (dst, name[4:] if name.startswith('rev_') else f'rev_{name}', src)


def with_two_roles(edge_type: EdgeType) -> EdgeType:
    """The events' type in a sequel graph, where sources and destinations differ."""
    src, name, dst = edge_type
    return src, name, f'{dst}_dst' if src == dst else dst


class Schema(NamedTuple):
    """The type names of a sequel graph, which all follow from one edge type.

    Args:
        interacts: The edge type of the events, from users to items.
            (default: :obj:`('user', 'interacts', 'item')`)
    """

    interacts: EdgeType = INTERACTS

    @property
    def user(self) -> str:
        return self.interacts[0]

    @property
    def item(self) -> str:
        return self.interacts[2]

    @property
    def rev_interacts(self) -> EdgeType:
        return (self.item, f'rev_{self.interacts[1]}', self.user)

    @property
    def sequel_of(self) -> EdgeType:
        return (self.item, 'sequel_of', self.item)

    @property
    def node_types(self) -> tuple[str, str]:
        return (self.user, self.item)

    @property
    def edge_types(self) -> tuple[EdgeType, EdgeType, EdgeType]:
        return (self.interacts, self.rev_interacts, self.sequel_of)

    @classmethod
    def of(cls, data: HeteroData, edge_type: EdgeType | None = None) -> 'Schema':
        """Reads the type names off a sequel graph.

        Where several relations could be the events, `edge_type` chooses, or else the
        graph's attribute `event_type`.
        """
        if not isinstance(data, HeteroData):
            raise TypeError(f'Expected a HeteroData, got {type(data).__name__}')
        found = [
            schema
            for schema in map(cls, data.edge_types)
            if set(schema.edge_types) <= set(data.edge_types)
            and 'ordinal' in data[schema.interacts]
        ]
        if edge_type is None and len(found) > 1:
            edge_type = getattr(data, 'event_type', None)
            if edge_type is None:
                raise ValueError(
                    f'Expected one edge type of events, found {len(found)}: choose '
                    f"among {[x.interacts for x in found]} with 'edge_type', or with "
                    f"the graph's attribute 'event_type'"
                )
        if edge_type is not None:
            if (chosen := cls(tuple(edge_type))) not in found:
                raise ValueError(
                    f"'edge_type' must be one of {[x.interacts for x in found]}, got "
                    f'{edge_type!r}. ToSequelGraph(edge_type) prepares another.'
                )
            return chosen
        if not found:
            raise ValueError(
                f"Expected one edge type with an 'ordinal', a reverse and sequel "
                f'edges, found none among {data.edge_types}. Make the '
                f'graph with build_graph or ToSequelGraph.'
            )
        return found[0]


class Candidates(NamedTuple):
    """The items that the graph proposes for each of `T` targets, `K` apiece.

    Attributes:
        item: `[T, K]`. Distinct within each row; -1 is padding.
        features: `[T, K, F]`. The evidence for each, as the sampler's
            `feature_names` lists it.
        kind: `[T, K]`. Why it was proposed, as an index into the sampler's `kinds`.
        source: `[T, K]`. The item of the user's history that led to it.
    """

    item: Tensor
    features: Tensor
    kind: Tensor
    source: Tensor


class ItemPool(NamedTuple):
    """`N` items that all `T` targets of a batch are scored against.

    In training these are the sampled negatives, in ranking the whole catalogue.

    Attributes:
        item: `[N]`.
        log_q: `[N]`. The log of how often each is expected to be drawn.
        blocked: `[T, N]`. Set where the item is seen or not yet released, and
            among negatives also where it is the target's own.
        trend: `[S, 3, N]`. The items' trends at each of `S` steps in time.
        step: `[T]`. Each target's row of `trend`.
        target_trend: `[T, 3]`. With negatives, the trends of the targets' items.
    """

    item: Tensor
    log_q: Tensor
    blocked: Tensor
    trend: Tensor
    step: Tensor
    target_trend: Tensor | None = None
