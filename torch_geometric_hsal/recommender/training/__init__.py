"""Trains a network with Lightning, in one process or several."""

from .outcome import Training

__all__ = ['Training']
