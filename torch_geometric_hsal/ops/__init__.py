"""Fused operators. They know tensors only, and equal the layers' plain paths."""

from .attention import recency_attention
from .dropout import dropout
from .products import gather_dot, scatter_product
from .simd import can_fuse

__all__ = ['can_fuse', 'dropout', 'gather_dot', 'recency_attention', 'scatter_product']
