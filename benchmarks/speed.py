"""Times the package beside PyG's own parts and other peers, and prints one table.

    python benchmarks/speed.py --data FOLDER [--jobs samplers layers ...]

All times are CPU time on one thread. The two sides of a row take turns, and the row has
the median of each. `samplers` needs pyg-lib, as in `make test-sparse`'s environment,
and `lists` needs `implicit`.
"""

import argparse

import torch
from real_data import add_data_option, hardware
from speed_rows import pyg, serving
from threadpoolctl import threadpool_limits

JOBS = {job.__name__: job for job in (*pyg.JOBS, *serving.JOBS)}

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser, required=False)
    parser.add_argument('--jobs', nargs='+', choices=JOBS, default=list(JOBS))
    parser.add_argument(
        '--against', help='another checkout, for the rows that need one'
    )
    args = parser.parse_args()
    torch.set_num_threads(1)
    threadpool_limits(1)
    print(f'{hardware()}, torch {torch.__version__}\n')
    print('| Job | Ours, ms | Against | Theirs, ms | Times as fast |')
    print('| --- | --- | --- | --- | --- |')
    for job in args.jobs:
        for name, ours, peer, theirs in JOBS[job](args):
            cells = f'{name} | {ours:,.2f} | {peer} | {theirs:,.2f}'
            print(f'| {cells} | {theirs / ours:.2f} |', flush=True)
