"""Trains a network with Lightning, in one process or several."""

from .trainer import Training

__all__ = ['Training']
