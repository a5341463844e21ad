"""Trains on MovieLens, and recommends films to someone who is not in the log."""

import argparse

from torch_geometric_hsal import MovieLens, Recommender

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--root', default='data/movielens', help='where to keep the data')
parser.add_argument('--name', default='latest-small', help='or 100k, or 1m')
parser.add_argument('--max-time', type=float, default=120, help='seconds of training')
args = parser.parse_args()

dataset = MovieLens(args.root, args.name)
recommender = Recommender(max_time=args.max_time).fit(dataset.events, dataset.items)

titles = dataset.items.set_index('item').title
history = titles[titles.isin(['Toy Story (1995)', 'Die Hard (1988)'])]
print('After', ' and '.join(history))
films = recommender.recommend(history=history.index, k=10)
print(films.assign(item=films.item.map(titles))[['item', 'reason']].to_string())
