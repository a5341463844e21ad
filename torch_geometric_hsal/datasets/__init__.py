from torch_geometric_hsal.datasets.goodbooks import Goodbooks
from torch_geometric_hsal.datasets.movielens import MovieLens
from torch_geometric_hsal.datasets.synthetic import SyntheticSeries

__all__ = ['Goodbooks', 'MovieLens', 'SyntheticSeries']
