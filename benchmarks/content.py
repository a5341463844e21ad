"""Trains the default model with and without the items' words and the events' ratings.

    python benchmarks/content.py --data FOLDER [--sets NAME...] [--splits NAME...]

It reports validation NDCG@10, by which settings may be chosen, unless given --test.
"""

import argparse
import time

import torch
from real_data import FILES, add_data_option, hardware, load

from torch_geometric_hsal import Recommender, leave_one_out, time_split
from torch_geometric_hsal.evaluation import BASELINES, rank_targets
from torch_geometric_hsal.evaluation.intervals import paired_interval
from torch_geometric_hsal.evaluation.metrics import gains
from torch_geometric_hsal.evaluation.pctm import tune_pctm
from torch_geometric_hsal.evaluation.protocol import without_repeats

SPLITS = {'leave-one-out': leave_one_out, 'time': time_split}
SETS = ['amazon-beauty', 'amazon-books', 'steam', 'goodbooks']

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
add_data_option(parser)
parser.add_argument('--sets', nargs='+', choices=FILES, default=SETS)
parser.add_argument('--splits', nargs='+', choices=SPLITS, default=list(SPLITS))
parser.add_argument('--seed', type=int, default=0)
parser.add_argument('--max-targets', type=int, default=10_000, help='how many to rank')
parser.add_argument('--test', action='store_true', help='rank the test targets')
args = parser.parse_args()

print(f'{hardware()}, {torch.get_num_threads()} threads')
print('| Log | Split | Targets | Ids alone | With content | Gain | ', end='')
print('`rules` | `pctm` | `pctm_words` | Training time |\n' + '| --- ' * 10 + '|')
for name in args.sets:
    graphs = [load(args.data, name, content) for content in (False, True)]
    for how in args.splits:
        ndcg, seconds = [], []
        for split in map(SPLITS[how], graphs):
            stage = without_repeats(split.test if args.test else split.val)
            generator = torch.Generator().manual_seed(0)
            order = torch.randperm(len(stage.targets), generator=generator)
            stage = stage._replace(targets=stage.targets[order[: args.max_targets]])
            # The last epoch's weights count, so that validation has chosen nothing.
            blind = split._replace(val=split.val._replace(targets=stage.targets[:0]))
            model = Recommender(progress=False, seed=args.seed)
            start = time.process_time()
            model.fit_split(split if args.test else blind)
            seconds.append(time.process_time() - start)
            ndcg.append(gains(rank_targets(model.score, stage), 10)['ndcg'])
        tuned = tune_pctm(without_repeats(split.val), exclude_seen=True)
        counting = [
            gains(rank_targets(score, stage), 10)['ndcg']
            for score in (BASELINES['rules'], *tuned.values())
        ]
        gain = '{mean:+.4f} [{low:+.4f}, {high:+.4f}]'.format(
            **paired_interval(*ndcg[::-1])
        )
        means = [f'{x.mean():.4f}' for x in (*ndcg, *counting)]
        cells = [name, how, f'{len(stage.targets):,}', *means[:2], gain, *means[2:]]
        print('|', ' | '.join(cells), f'| {seconds[1] / seconds[0]:.2f} |', flush=True)
