from . import sharing  # noqa: F401
from .build import build_graph
from .catalogue import Catalogue
from .ids import IdMap, IdMaps
from .schema import Candidates, ItemPool, Schema
from .split import Split, Stage, leave_one_out, time_split
from .store import EventStore
from .targets import Targets

__all__ = [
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
    'leave_one_out',
    'time_split',
]
