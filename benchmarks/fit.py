"""Times `hsal fit` from start to end, here and in another checkout.

    python benchmarks/fit.py --data FOLDER --against CHECKOUT [--sets NAME...]

Both run with their default settings and all cores, one after the other. A first, short
run of each compiles its kernels.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from real_data import FILES, add_data_option, hardware

ROOT = Path(__file__).parent.parent


def seconds_of_fit(checkout: Path, folder: Path, name: str, *options: str) -> float:
    events, *items = (next((folder / name).resolve().glob(x)) for x in FILES[name])
    command = [sys.executable, '-m', 'torch_geometric_hsal.cli', 'fit', str(events)]
    command += [f'--items={path}' for path in items]
    environment = os.environ | {'PYTHONPATH': str(checkout.resolve())}
    with tempfile.TemporaryDirectory() as own:
        start = time.perf_counter()
        subprocess.run(
            [*command, '--out=model.hsal', '--no-progress', *options],
            cwd=own,
            env=environment,
            check=True,
        )
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_data_option(parser)
    parser.add_argument('--against', type=Path, required=True, metavar='CHECKOUT')
    parser.add_argument('--sets', nargs='+', choices=FILES, default=list(FILES))
    args = parser.parse_args()
    checkouts = (ROOT, args.against)
    for checkout in checkouts:
        seconds_of_fit(checkout, args.data, 'goodbooks', '--max-time=1')
    print(hardware())
    print('| Log | Seconds | The checkout | Ratio |\n' + '| --- ' * 4 + '|')
    for name in args.sets:
        ours, theirs = (seconds_of_fit(x, args.data, name) for x in checkouts)
        cells = f'{ours:.0f} | {theirs:.0f} | {theirs / ours:.2f}'
        print(f'| {name} | {cells} |', flush=True)


if __name__ == '__main__':
    main()
