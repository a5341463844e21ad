from .base import EventSampler
from .candidates import CandidateSampler
from .negatives import NegativeSampler
from .sequel import SequelSampler
from .timeline import TimelineSampler

__all__ = [
    'CandidateSampler',
    'EventSampler',
    'NegativeSampler',
    'SequelSampler',
    'TimelineSampler',
]
