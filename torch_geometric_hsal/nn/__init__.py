from .continuation_head import ContinuationHead
from .hsal_conv import HSALConv
from .hsal_gnn import HSALGNN
from .losses import bpr_loss, sampled_softmax_loss
from .recency_attention_conv import RecencyAttentionConv
from .sequel_conv import SequelConv
from .subgraph_head import SubgraphHead

__all__ = [
    'HSALGNN',
    'ContinuationHead',
    'HSALConv',
    'RecencyAttentionConv',
    'SequelConv',
    'SubgraphHead',
    'bpr_loss',
    'sampled_softmax_loss',
]
