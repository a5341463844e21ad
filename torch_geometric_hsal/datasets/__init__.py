from .goodbooks import Goodbooks
from .movielens import MovieLens
from .synthetic import SyntheticSeries

__all__ = ['Goodbooks', 'MovieLens', 'SyntheticSeries']
