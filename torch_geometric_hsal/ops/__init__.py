"""Fused operators. They know tensors only, and equal the layers' plain paths."""

from .attention import can_fuse_attention, recency_attention
from .dropout import dropout
from .mlp import candidate_mlp
from .products import gather_dot, scatter_product
from .simd import can_fuse

__all__ = [
    'can_fuse',
    'can_fuse_attention',
    'candidate_mlp',
    'dropout',
    'gather_dot',
    'recency_attention',
    'scatter_product',
]
