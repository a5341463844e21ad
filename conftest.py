from importlib.util import find_spec

# Looking for doctests imports every module, and these need Triton.
if find_spec('triton') is None:
    collect_ignore_glob = [
        'torch_geometric_hsal/ops/*_cuda.py',
        'torch_geometric_hsal/ops/*_triton.py',
    ]
