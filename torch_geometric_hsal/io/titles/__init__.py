from torch_geometric_hsal.io.titles.joining import join_series
from torch_geometric_hsal.io.titles.table import series_from_titles

__all__ = ['join_series', 'series_from_titles']
