from .baselines import BASELINES
from .protocol import Score, evaluate, rank_targets

__all__ = ['BASELINES', 'Score', 'evaluate', 'rank_targets']
