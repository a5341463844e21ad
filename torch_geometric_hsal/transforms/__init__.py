from .sequel_subgraph import SequelSubgraph
from .to_sequel_graph import ToSequelGraph

__all__ = ['SequelSubgraph', 'ToSequelGraph']
