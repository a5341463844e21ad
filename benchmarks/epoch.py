"""Times one epoch of each preset, on a GPU if there is one.

    HSAL_TRITON=1 python benchmarks/epoch.py [--set ml-1m --data FOLDER]

The log is by default a synthetic one of ML-1M's size. The second epoch is timed,
without its validation: the first starts the loader's workers and compiles the GPU's
kernels. Where `--max-time` ends the training sooner, the figure is the mean over the
part that ran, with that start, and says so.
"""

import argparse
import json
import math

import torch
from real_data import FILES, add_data_option, hardware, load

from torch_geometric_hsal import Recommender, Split, SyntheticSeries, leave_one_out
from torch_geometric_hsal.recommender import PRESETS

USERS, ITEMS, EVENTS = 6_040, 3_416, 1_000_000


def time_epoch(split: Split, preset: str, max_time: float | None) -> tuple[float, str]:
    """The seconds of an epoch, and how they were found."""
    model = Recommender(
        preset, max_epochs=2, max_time=max_time, validations_per_epoch=1, progress=False
    )
    training = model.fit_split(split).training
    ends = [seconds for seconds, _ in training.curve]
    if training.epochs == 2:
        return ends[1] - ends[0], 'the second epoch'
    end = ends[math.ceil(training.epochs) - 1]  # The head's stage may follow.
    return end / training.epochs, f'estimated from {training.epochs:.2f} epochs'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser, required=False)
    parser.add_argument('--set', choices=FILES, help='in place of the synthetic log')
    parser.add_argument('--users', type=int, default=USERS, help='in the synthetic log')
    parser.add_argument('--presets', nargs='+', choices=PRESETS, default=list(PRESETS))
    parser.add_argument('--max-time', type=float, help='seconds of training a preset')
    parser.add_argument('--json', action='store_true', help='also print JSON Lines')
    args = parser.parse_args()
    if args.set and not args.data:
        parser.error('--set needs --data')

    if args.set:
        data = load(args.data, args.set)
    else:
        data = SyntheticSeries(args.users, ITEMS, EVENTS * args.users // USERS)[0]
    split, events = leave_one_out(data), data['interacts'].num_edges
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else 'no GPU'
    print(f'{hardware()}, {card}, {events:,} events')
    for preset in args.presets:
        seconds, method = time_epoch(split, preset, args.max_time)
        row = {'preset': preset, 'events': events, 'seconds': seconds, 'method': method}
        print(f'{preset}: {seconds:.1f} s ({method})')
        if args.json:
            print(json.dumps(row))


if __name__ == '__main__':
    main()
