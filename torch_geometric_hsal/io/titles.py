from ..titles.joining import join_series
from ..titles.table import series_from_titles

__all__ = ['join_series', 'series_from_titles']
