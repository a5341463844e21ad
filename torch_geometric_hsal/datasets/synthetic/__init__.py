from .dataset import SyntheticSeries

__all__ = ['SyntheticSeries']
