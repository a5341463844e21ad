"""Checks the samplers' arguments, and reads `num_neighbors` in all its forms."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from torch_geometric.typing import EdgeType, NodeType

from ..events.schema import Schema, reverse_of

Counts: TypeAlias = int | Sequence[int]
NumNeighbors: TypeAlias = Counts | Mapping[EdgeType, Counts] | None


def check_cap(name: str, value: int) -> int:
    """Returns a cap as kernels take it: -1 becomes one that nothing reaches."""
    return 2**31 if check_count(name, value, least=-1) == -1 else int(value)


def check_count(name: str, value: int, least: int) -> int:
    """Returns `value`, which must be a whole number from `least` up."""
    if not isinstance(value, int | np.integer) or not least <= value < 2**31:
        raise ValueError(
            f'{name!r} must be a whole number from {least} up, below 2**31, got '
            f'{value!r}'
        )
    return int(value)


class Fanout(NamedTuple):
    """How many edges of one type a node receives, at each hop.

    Attributes:
        by_hop: The numbers of the first hops.
        otherwise: The number of all later hops.
        from_users: Whether the hops were counted for seeds that are users.
    """

    by_hop: tuple[int, ...] = ()
    otherwise: int = 0
    from_users: bool = False

    def at(self, hop: int) -> int:
        return self.by_hop[hop] if hop < len(self.by_hop) else self.otherwise

    @property
    def most(self) -> int:
        return max((*self.by_hop, self.otherwise))


def read_fanouts(
    given: NumNeighbors, schema: Schema, others: list[EdgeType]
) -> dict[EdgeType, Fanout]:
    """The caps of each edge type that is named, or whose reverse is.

    `others` are the relations beside the events and the sequels.
    """
    known = [schema.interacts, schema.rev_interacts, *others]
    if given is None:
        return {}
    if isinstance(given, Sequence):
        given = dict.fromkeys(known, given)
    elif not isinstance(given, Mapping):
        if not others:
            raise ValueError(
                f"A single number as 'num_neighbors' is for the relations beside the "
                f'events and the sequels, and the graph has none. To cap the events, '
                f'give a number for each hop, such as {[given] * 3}.'
            )
        given = dict.fromkeys(others, given)

    fanouts: dict[EdgeType, Fanout] = {}
    for edge_type, counts in given.items():
        if edge_type not in known:
            raise ValueError(
                f"'num_neighbors' names {edge_type!r}, which is none of {known}"
            )
        reverse = reverse_of(edge_type)
        covers_reverse = reverse in known and reverse not in given
        if not isinstance(counts, Sequence):
            fanout = Fanout(otherwise=check_cap('num_neighbors', counts))
            fanouts |= dict.fromkeys([edge_type, reverse][: 1 + covers_reverse], fanout)
            continue
        caps = tuple(check_cap('num_neighbors', count) for count in counts)
        if covers_reverse:
            fanouts |= _there_and_back(edge_type, caps, _distances(schema, known))
        else:
            fanouts[edge_type] = Fanout(caps)
    return {t: fanouts[t] for t in known if t in fanouts}


def _there_and_back(
    edge_type: EdgeType, caps: tuple[int, ...], distance: dict[NodeType, int]
) -> dict[EdgeType, Fanout]:
    """Alternates the caps between a type and its reverse, from the seed outwards."""
    pair = sorted(
        [edge_type, reverse_of(edge_type)], key=lambda t: distance.get(t[2], 0)
    )
    skipped = (0,) * distance.get(pair[0][2], 0)
    return {
        t: Fanout(
            skipped + tuple(cap * (k % 2 == turn) for k, cap in enumerate(caps)),
            from_users=True,
        )
        for turn, t in enumerate(pair)
    }


def _distances(schema: Schema, edge_types: list[EdgeType]) -> dict[NodeType, int]:
    """The first hop at which each node type can be sampled, from a user."""
    distance = {schema.user: 0}
    for hop in range(len(edge_types)):
        for sender, _, receiver in edge_types:
            if distance.get(receiver) == hop:
                distance.setdefault(sender, hop + 1)
    return distance
