"""Trains on goodbooks-10k, and measures the result beside three baselines."""

import argparse

import pandas as pd

from torch_geometric_hsal import Goodbooks, Recommender, evaluate, leave_one_out

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--root', default='data/goodbooks', help='where to keep the data')
parser.add_argument('--max-time', type=float, default=600, help='seconds of training')
args = parser.parse_args()

split = leave_one_out(Goodbooks(args.root)[0])
recommender = Recommender(max_time=args.max_time).fit_split(split)
results = evaluate(recommender.score, split)

print('NDCG@10')
print(pd.DataFrame(results).map(lambda metrics: metrics['ndcg@10']).round(3))
