from .batch import CandidateBatch
from .source import CandidateSource, Listed

__all__ = ['CandidateBatch', 'CandidateSource', 'Listed']
