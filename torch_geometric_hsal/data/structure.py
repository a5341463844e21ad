"""Derives what makes a graph a sequel graph: ordinals, reverse and sequel edges."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..events.index import expand_ranges
from ..events.schema import Schema

#: The attributes in which a reverse edge cannot differ from its event.
EVENT_ATTRS = ('time', 'ordinal', 'private')


def rank_events(time: Tensor) -> Tensor:
    """Each event's rank by time, then by row."""
    if (time[1:] >= time[:-1]).all():
        return torch.arange(len(time), device=time.device)
    ordinal = torch.empty(len(time), dtype=torch.long, device=time.device)
    ordinal[time.argsort(stable=True)] = torch.arange(len(time), device=time.device)
    return ordinal


def add_reverse_edges(data: HeteroData, schema: Schema) -> None:
    """Mirrors the events, edge for edge, so that both directions share ids."""
    data[schema.rev_interacts].edge_index = data[schema.interacts].edge_index.flip(0)
    share_event_attrs(data, schema)


def share_event_attrs(data: HeteroData, schema: Schema) -> None:
    """Gives the reverse edges the very tensors that their events have.

    Features that the reverse edges have of their own stay, and link labels are no
    attributes of the events.
    """
    events, reverse = data[schema.interacts], data[schema.rev_interacts]
    for key, value in events.items():
        if key in EVENT_ATTRS or (
            key not in reverse
            and not key.startswith('edge_label')
            and isinstance(value, Tensor)
            and value.shape[:1] == (events.num_edges,)
        ):
            reverse[key] = value


def add_series(
    data: HeteroData,
    schema: Schema,
    series: np.ndarray,
    number: np.ndarray,
    max_sequels: int,
) -> None:
    """Sets `series` and `position` from volume numbers, and adds sequel edges."""
    if max_sequels < -1:
        raise ValueError(f"'max_sequels' must be -1 or more, got {max_sequels}")
    members = np.flatnonzero(series >= 0)
    members = members[np.lexsort((number[members], series[members]))]
    starts_series = np.diff(series[members], prepend=-1) != 0
    starts_volume = starts_series | (np.diff(number[members], prepend=0) != 0)
    volume = np.cumsum(starts_volume)
    position = np.zeros(len(series), dtype=np.int64)
    position[members] = volume - np.maximum.accumulate(volume * starts_series) + 1

    # In this order, an item's sequels are one stretch of `members`.
    first = np.searchsorted(volume, volume, side='right')
    count = np.searchsorted(series[members], series[members], side='right') - first
    if max_sequels >= 0:
        count = np.minimum(count, max_sequels)
    sequel = members[expand_ranges(first, count)]

    data[schema.item].series = torch.tensor(series, dtype=torch.long)
    data[schema.item].position = torch.from_numpy(position)
    edges = data[schema.sequel_of]
    edges.edge_index = torch.from_numpy(np.stack([sequel, members.repeat(count)]))
    edges.ordinal = torch.from_numpy(position[sequel])
