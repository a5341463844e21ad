from .source import CandidateBatch, CandidateSource, Listed

__all__ = ['CandidateBatch', 'CandidateSource', 'Listed']
