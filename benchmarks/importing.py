"""Times what importing the package adds to importing PyG. The aim is under 0.5 s.

Usage: python benchmarks/importing.py [--repeats N]
"""

import argparse
import statistics
import subprocess
import sys

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--repeats', type=int, default=3)
args = parser.parse_args()

# Each statement is timed on top of those before it, in a new process.
STATEMENTS = [
    'import torch_geometric',
    'import torch_geometric_hsal',
    'from torch_geometric_hsal import HSALConv',
    'from torch_geometric_hsal import NextItemLoader, SequelSampler, ToSequelGraph',
    'from torch_geometric_hsal import Recommender',
]
script = 'from time import perf_counter as now; start = now()\n' + ''.join(
    f'{statement}; print(now() - start)\n' for statement in STATEMENTS
)
runs = [
    [float(x) for x in subprocess.check_output([sys.executable, '-c', script]).split()]
    for _ in range(args.repeats)
]

base = statistics.median(run[0] for run in runs)
print(f'Median of {args.repeats}. PyG takes {base:.2f} s; in all, these add:')
for step, statement in enumerate(STATEMENTS[1:], start=1):
    added = statistics.median(run[step] - run[0] for run in runs)
    print(f'{added:6.2f} s{added / base:6.0%}  {statement}')
