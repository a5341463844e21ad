"""The graph, the samplers and the layer, beside PyG's own."""

import os
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, repeat

import pandas as pd
import torch
from torch_geometric.data import HeteroData
from torch_geometric.loader import (
    LinkLoader,
    LinkNeighborLoader,
    NeighborLoader,
    NodeLoader,
)
from torch_geometric.nn import HeteroConv, TransformerConv
from torch_geometric.transforms import ToUndirected

from torch_geometric_hsal import (
    HSALConv,
    RecencyAttentionConv,
    SequelSampler,
    SyntheticSeries,
    build_graph,
)

from . import Row, in_turns

EVENTS = ('user', 'interacts', 'item')
SMALL, LARGE = 20_000, 3_000_000


@cache
def _log(size: int) -> SyntheticSeries:
    return SyntheticSeries(max(size // 40, 10), max(size // 100, 20), size)


def samplers(_: Namespace) -> Iterator[Row]:
    """Batches of 128 seeds. PyG's time is scaled to our number of edges."""
    for size in (SMALL, LARGE):
        data = _log(size)[0]
        events = data[EVENTS]
        chosen = torch.randperm(size, generator=torch.Generator().manual_seed(0))[:2560]
        links, time = events.edge_index[:, chosen], events.time[chosen]
        nodes = {'input_nodes': ('user', links[0]), 'input_time': time}
        edges = {'edge_label_index': (EVENTS, links), 'edge_label_time': time}
        for name, options, caps in [
            ('20 and 10 neighbours', {'num_neighbors': [20, 10]}, [20, 10]),
            ("the paper's sub-graph, 2 hops", {'num_hops': 2}, [50, 10]),
            ("the paper's sub-graph, 3 hops", {'num_hops': 3}, [50, 3, 20]),
        ]:
            sampler = SequelSampler(data, **options)
            temporal = {'time_attr': 'time', 'temporal_strategy': 'last'}
            for ours, theirs, seeds in [
                (NodeLoader, NeighborLoader, nodes),
                (LinkLoader, LinkNeighborLoader, edges),
            ]:
                loaders = (
                    ours(data, sampler, batch_size=128, **seeds),
                    theirs(data, caps, batch_size=128, **seeds, **temporal),
                )
                sizes = [sum(batch.num_edges for batch in x) for x in loaders]
                mine, other = in_turns(*map(_next_batch, loaders), turns=40)
                job = f'`{ours.__name__}`, {name}, {size:,} events'
                yield Row(job, mine, 'pyg-lib', other * sizes[0] / sizes[1])


def _next_batch(loader: NodeLoader | LinkLoader) -> Callable[[], HeteroData]:
    return partial(next, chain.from_iterable(repeat(loader)))


def layers(_: Namespace) -> Iterator[Row]:
    """Forward and backward, at a width of 64."""
    data = _log(400_000)[0]
    graphs = {'200 events': _log(200)[0]}
    for size in (16, 512):
        loader = NodeLoader(
            data, SequelSampler(data, num_hops=2), 'user', batch_size=size
        )
        graphs[f'{size} seeds'] = next(iter(loader))
    graphs['400,000 events'] = data
    for name, graph in graphs.items():
        x = {
            t: torch.randn(graph[t].num_nodes, 64, requires_grad=True)
            for t in graph.node_types
        }
        theirs = HeteroConv({t: TransformerConv(64, 64) for t in graph.edge_types})
        edges = graph.edge_index_dict
        times = in_turns(
            partial(_step, HSALConv(64), x, edges, graph.ordinal_dict),
            partial(_step, theirs, x, edges),
            turns=5 if graph.num_edges > 50_000 else 100,
        )
        yield Row(f'`HSALConv`, {name}', times[0], '`TransformerConv`', times[1])

    # The layer of PyG's TGN example.
    x = torch.randn(600, 100, requires_grad=True)
    edges, attr = torch.randint(600, (2, 4000)), torch.randn(4000, 272).requires_grad_()
    ours = RecencyAttentionConv(100, 100, heads=2, edge_dim=272)
    times = in_turns(
        partial(_step, ours, x, edges, torch.arange(4000), edge_attr=attr),
        partial(_step, TransformerConv(100, 50, 2, edge_dim=272), x, edges, attr),
    )
    yield Row('its attention, 272 edge features', times[0], 'the same', times[1])


def _step(layer: torch.nn.Module, *args: object, **kwargs: object) -> None:
    out = layer(*args, **kwargs)
    sum(x.sum() for x in (out.values() if isinstance(out, dict) else [out])).backward()


def graphs(_: Namespace) -> Iterator[Row]:
    """The plain way numbers the ids and adds reverse edges, and checks nothing."""

    def plain(events: pd.DataFrame) -> HeteroData:
        data, index = HeteroData(), []
        for column in ('user', 'item'):
            codes, ids = pd.factorize(events[column])
            data[column].num_nodes = len(ids)
            index.append(torch.from_numpy(codes))
        data[EVENTS].edge_index = torch.stack(index)
        data[EVENTS].time = torch.tensor(events['time'].to_numpy())
        return ToUndirected()(data)

    for size in (SMALL, LARGE):
        events = _log(size).events
        items = _log(size).items[['item', 'series', 'position']]
        for name, tables in [('', [events]), (' and series', [events, items])]:
            times = in_turns(
                partial(build_graph, *tables),
                partial(plain, events),
                turns=50 if size == SMALL else 3,
            )
            job = f'`build_graph`, {size:,} events{name}'
            yield Row(job, times[0], 'pandas and `ToUndirected`', times[1])


_FIRST_CALL = """
import time, torch
from torch_geometric.loader import NodeLoader
from torch_geometric_hsal import HSALConv, SequelSampler, build_graph
start = time.process_time()
data = build_graph({'user': [0, 1, 1], 'item': [0, 0, 1]})[0]
(batch,) = NodeLoader(data, SequelSampler(data), 'user', batch_size=2)
x = {t: torch.randn(batch[t].num_nodes, 64) for t in batch.node_types}
HSALConv(64)(x, batch.edge_index_dict, batch.ordinal_dict)['user'].sum().backward()
print(1e3 * (time.process_time() - start))
"""


def compiling(args: Namespace) -> Iterator[Row]:
    """A new process with an empty cache, beside the checkout `--against`."""
    if args.against is None:
        return
    times = []
    for tree in (sys.path[0] + '/..', args.against):
        with tempfile.TemporaryDirectory() as folder:
            # A copy without `__pycache__`, where kernels may be cached as well.
            shutil.copytree(
                f'{tree}/torch_geometric_hsal',
                f'{folder}/torch_geometric_hsal',
                ignore=shutil.ignore_patterns('__pycache__'),
            )
            caches = dict.fromkeys(['NUMBA_CACHE_DIR', 'XDG_CACHE_HOME'], folder)
            command = [sys.executable, '-c', _FIRST_CALL]
            said = subprocess.check_output(command, cwd=folder, env=os.environ | caches)
            times.append(float(said))
    yield Row('a first batch and layer call', times[0], '`--against`', times[1])


JOBS = (samplers, layers, graphs, compiling)
