from .published import Goodbooks, MovieLens
from .synthetic import SyntheticSeries

__all__ = ['Goodbooks', 'MovieLens', 'SyntheticSeries']
