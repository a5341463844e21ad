"""Random graphs with clicks, tags, genres and friends beside the events."""

import torch
from batches import graphs_with_private_events
from hypothesis import strategies as st
from strategies import MAX_TIME

CLICKS = ('user', 'clicks', 'item')
FOLLOWS = ('user', 'follows', 'user')
HAS_GENRE = ('item', 'has', 'genre')
TAGGED = ('item', 'tagged', 'genre')
WISHES = ('user', 'wishes', 'item')


def reverse(edge_type):
    return (edge_type[2], f'rev_{edge_type[1]}', edge_type[0])


TIMED = [CLICKS, reverse(CLICKS), FOLLOWS, TAGGED, reverse(TAGGED)]
OTHERS = [*TIMED, HAS_GENRE, reverse(HAS_GENRE), WISHES, reverse(WISHES)]


@st.composite
def rich_graphs(draw):
    """Each event has a click at its very time. Other times are ties and halves.

    The reverse of the tags has no `time` of its own.
    """
    data = draw(graphs_with_private_events(max_events=16))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 999)))

    def numbers(below, size=10):
        return torch.randint(below, (size,), generator=generator)

    data['genre'].num_nodes = 3
    data['genre'].time = numbers(MAX_TIME, 3) - 3
    for t in (CLICKS, FOLLOWS, HAS_GENRE, TAGGED, WISHES):
        data[t].edge_index = torch.stack([numbers(data[x].num_nodes) for x in t[::2]])
    clicks, events = data[CLICKS], data['interacts']
    clicks.edge_index = torch.cat([clicks.edge_index, events.edge_index], dim=1)
    clicks.time = torch.cat([numbers(2 * MAX_TIME + 4) / 2, events.time.float()])
    data[FOLLOWS].time, data[TAGGED].time = numbers(MAX_TIME + 2), numbers(MAX_TIME + 2)
    for t in (CLICKS, HAS_GENRE, TAGGED, WISHES):
        data[reverse(t)].edge_index = data[t].edge_index.flip(0)
    data[reverse(CLICKS)].time = clicks.time
    for t in OTHERS:
        data[t].number = torch.arange(data[t].num_edges)
    return data


def time_of(data, edge_type):
    """The times of a relation's edges, or `None`."""
    return data[TAGGED if edge_type == reverse(TAGGED) else edge_type].get('time')


def release_of(data, node_type):
    nodes = data[node_type]
    always = torch.full((nodes.num_nodes,), -(2**63))
    return nodes.get('release', nodes.get('time', always))
