"""Reading event logs, item tables and lists from files."""

from .event_file import read_events
from .item_file import read_items
from .list_files import read_recommendations, read_stock
from .titles import series_from_titles

__all__ = [
    'read_events',
    'read_items',
    'read_recommendations',
    'read_stock',
    'series_from_titles',
]
