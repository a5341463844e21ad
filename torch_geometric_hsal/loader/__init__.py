from .next_item_dataset import NextItemDataset
from .next_item_loader import NextItemLoader

__all__ = ['NextItemDataset', 'NextItemLoader']
