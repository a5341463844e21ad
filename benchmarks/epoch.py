"""Times one epoch of each preset, on a GPU if there is one.

    HSAL_TRITON=1 python benchmarks/epoch.py --data FOLDER

The second epoch is timed, without its validation: the first starts the loader's workers
and compiles the GPU's kernels.
"""

import argparse

import torch
from real_data import FILES, add_data_option, hardware, load

from torch_geometric_hsal import Recommender, leave_one_out
from torch_geometric_hsal.recommender import PRESETS

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_data_option(parser)
parser.add_argument('--set', choices=FILES, default='ml-1m')
parser.add_argument('--presets', nargs='+', choices=PRESETS, default=list(PRESETS))
args = parser.parse_args()

print(hardware(), torch.cuda.get_device_name() if torch.cuda.is_available() else '')
split = leave_one_out(load(args.data, args.set))
for preset in args.presets:
    model = Recommender(preset, max_epochs=2, progress=False).fit_split(split)
    (first, _), (second, ndcg) = model.training.curve
    print(f'{preset}: {second - first:.1f} s, validation NDCG@10 {ndcg:.4f}')
