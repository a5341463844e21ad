from .rows_to_events import RowsToEvents
from .sequel_subgraph import SequelSubgraph
from .to_sequel_graph import ToSequelGraph

__all__ = ['RowsToEvents', 'SequelSubgraph', 'ToSequelGraph']
