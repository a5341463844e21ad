"""Sequel-aware next-item recommendation for PyTorch Geometric."""

from importlib import import_module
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
        SubgraphHead,
    )
    from .recommender import Recommender
    from .sampler import CandidateSampler, SequelSampler, TimelineSampler
    from .transforms import RowsToEvents, SequelSubgraph, ToSequelGraph

__version__ = '0.3.0'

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
    'RowsToEvents',
    'SequelConv',
    'SequelSampler',
    'SequelSubgraph',
    'Split',
    'SubgraphHead',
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

# A name loads only its own folder, so that a layer needs neither Lightning nor the
# readers' libraries, and reading a file does not load torch.
_FOLDERS = {
    'candidates': '',
    'data': 'IdMaps Split Targets build_graph leave_one_out time_split',
    'datasets': 'Goodbooks MovieLens SyntheticSeries',
    'evaluation': 'evaluate',
    'io': 'read_events read_items series_from_titles',
    'loader': 'NextItemDataset NextItemLoader',
    'nn': 'ContinuationHead HSALConv HSALGNN RecencyAttentionConv SequelConv '
    'SubgraphHead',
    'recommender': 'Recommender',
    'sampler': 'CandidateSampler SequelSampler TimelineSampler',
    'transforms': 'RowsToEvents SequelSubgraph ToSequelGraph',
}


def __getattr__(name: str) -> Any:
    if name in _FOLDERS:
        return import_module(f'.{name}', __name__)
    for folder, names in _FOLDERS.items():
        if name in names.split():
            return getattr(__getattr__(folder), name)
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')


def __dir__() -> list[str]:
    return __all__
