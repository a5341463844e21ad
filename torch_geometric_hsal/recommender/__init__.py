from .recommender import Recommender
from .settings import PRESETS, Settings
from .training import Training

__all__ = ['PRESETS', 'Recommender', 'Settings', 'Training']
