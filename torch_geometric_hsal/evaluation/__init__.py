from .baselines import BASELINES
from .comparison import Comparison, Rival
from .horizon import Horizon, HorizonResults
from .protocol import Score, evaluate, rank_targets

__all__ = [
    'BASELINES',
    'Comparison',
    'Horizon',
    'HorizonResults',
    'Rival',
    'Score',
    'evaluate',
    'rank_targets',
]
