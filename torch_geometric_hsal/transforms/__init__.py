from .to_sequel_graph import ToSequelGraph
