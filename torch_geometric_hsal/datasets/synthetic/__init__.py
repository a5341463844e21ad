from torch_geometric_hsal.datasets.synthetic.dataset import SyntheticSeries

__all__ = ['SyntheticSeries']
