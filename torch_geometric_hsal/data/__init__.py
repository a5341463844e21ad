from ..events.catalogue import Catalogue
from ..events.ids import IdMap, IdMaps
from ..events.schema import BY_AUTHOR, HAS_TAG, HAS_WORD, Candidates, ItemPool, Schema
from ..events.store import EventStore
from ..events.targets import Targets
from .build import build_graph
from .split import Split, Stage, horizon_targets, leave_one_out, time_split

__all__ = [
    'BY_AUTHOR',
    'HAS_TAG',
    'HAS_WORD',
    'Candidates',
    'Catalogue',
    'EventStore',
    'IdMap',
    'IdMaps',
    'ItemPool',
    'Schema',
    'Split',
    'Stage',
    'Targets',
    'build_graph',
    'horizon_targets',
    'leave_one_out',
    'time_split',
]
