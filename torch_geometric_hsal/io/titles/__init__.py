from torch_geometric_hsal.io.titles.table import series_from_titles

__all__ = ['series_from_titles']
