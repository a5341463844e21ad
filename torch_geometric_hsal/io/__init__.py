"""Reading event logs, item tables and lists from files."""

from torch_geometric_hsal.io.events import read_events
from torch_geometric_hsal.io.items import read_items
from torch_geometric_hsal.io.lists import read_recommendations, read_stock
from torch_geometric_hsal.io.titles import series_from_titles

__all__ = [
    'read_events',
    'read_items',
    'read_recommendations',
    'read_stock',
    'series_from_titles',
]
