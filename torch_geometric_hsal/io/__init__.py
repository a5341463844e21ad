"""Reading event logs, item tables and lists from files."""

from .events import read_events
from .items import read_items
from .lists import read_recommendations, read_stock
from .titles import series_from_titles

__all__ = [
    'read_events',
    'read_items',
    'read_recommendations',
    'read_stock',
    'series_from_titles',
]
