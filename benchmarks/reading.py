"""Times `read_events` on a million rows of CSV in several spellings.

Usage: python benchmarks/reading.py [--rows N] [--repeats N]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from torch_geometric_hsal.io import read_events

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--rows', type=int, default=1_000_000)
parser.add_argument('--repeats', type=int, default=3)
args = parser.parse_args()

rng = np.random.default_rng(0)
seconds = np.sort(rng.integers(1_500_000_000, 1_700_000_000, args.rows))
dates = pd.to_datetime(seconds, unit='s')
log = pd.DataFrame(
    {
        'user_id': rng.integers(50_000, size=args.rows),
        'item_id': rng.integers(20_000, size=args.rows),
        'rating': rng.integers(1, 6, args.rows),
    }
)
spellings = {
    'Unix seconds': (seconds, seconds),
    '2021-03-14 15:09:26': (dates, seconds),
    '14/03/2021': (dates.strftime('%d/%m/%Y'), seconds // 86400 * 86400),
    '03/14/2021 03:09:26 PM': (dates.strftime('%m/%d/%Y %I:%M:%S %p'), seconds),
}

print(f'{args.rows:,} rows, pandas {pd.__version__}, median of {args.repeats}')
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / 'events.csv'
    for name, (written, expected) in spellings.items():
        log.assign(time=written).to_csv(path, index=False)
        durations, plain = [], []
        for _ in range(args.repeats):
            start = time.perf_counter()
            events = read_events(path)
            durations.append(time.perf_counter() - start)
            start = time.perf_counter()
            pd.read_csv(path, dtype=object)
            plain.append(time.perf_counter() - start)
        np.testing.assert_array_equal(events['time'], expected)
        ours, floor = statistics.median(durations), statistics.median(plain)
        print(f'{name:<24}{ours:6.2f} s{ours / floor:6.1f} x read_csv as text')
