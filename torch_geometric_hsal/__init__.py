"""Sequel-aware next-item recommendation for PyTorch Geometric."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data import (
        IdMaps,
        Split,
        Targets,
        build_graph,
        leave_one_out,
        time_split,
    )
    from .datasets import Goodbooks, MovieLens, SyntheticSeries
    from .evaluation import evaluate
    from .io import read_events, read_items, series_from_titles
    from .loader import NextItemDataset, NextItemLoader
    from .nn import (
        HSALGNN,
        ContinuationHead,
        HSALConv,
        RecencyAttentionConv,
        SequelConv,
    )
    from .recommender import Recommender
    from .sampler import CandidateSampler, SequelSampler, TimelineSampler
    from .transforms import SequelSubgraph, ToSequelGraph

__version__ = version('torch_geometric_hsal')

__all__ = [
    'HSALGNN',
    'CandidateSampler',
    'ContinuationHead',
    'Goodbooks',
    'HSALConv',
    'IdMaps',
    'MovieLens',
    'NextItemDataset',
    'NextItemLoader',
    'RecencyAttentionConv',
    'Recommender',
    'SequelConv',
    'SequelSampler',
    'SequelSubgraph',
    'Split',
    'SyntheticSeries',
    'Targets',
    'TimelineSampler',
    'ToSequelGraph',
    'build_graph',
    'evaluate',
    'leave_one_out',
    'read_events',
    'read_items',
    'series_from_titles',
    'time_split',
]

# Lightest first: a name is looked up in this order, so that using a layer does
# not load Lightning, and reading a file does not load torch.
_FOLDERS = (
    'io',
    'data',
    'nn',
    'candidates',
    'sampler',
    'transforms',
    'loader',
    'evaluation',
    'datasets',
    'recommender',
)


def __getattr__(name: str) -> Any:
    if name in _FOLDERS:
        return import_module(f'.{name}', __name__)
    if name in __all__:
        for folder in map(__getattr__, _FOLDERS):
            if name in folder.__all__:
                return getattr(folder, name)
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')


def __dir__() -> list[str]:
    return __all__
