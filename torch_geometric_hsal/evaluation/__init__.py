from .baselines import BASELINES
from .comparison import Comparison, Rival
from .protocol import Score, evaluate, rank_targets

__all__ = ['BASELINES', 'Comparison', 'Rival', 'Score', 'evaluate', 'rank_targets']
