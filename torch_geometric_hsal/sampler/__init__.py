from .base import EventSampler
from .candidates import CandidateSampler
from .sequel import SequelSampler
from .timeline import TimelineSampler

__all__ = ['CandidateSampler', 'EventSampler', 'SequelSampler', 'TimelineSampler']
