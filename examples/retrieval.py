"""Lists 20 films for each MovieLens user, to hit what they rate in a coming period.

The oldest 70% of the ratings train, the next 10% validate and the last 20% test. Most
users of a period are new, so a relation of our own gives them a sub-graph: every user
is on one site, which links to the films that its latest users began with.
"""

import argparse
from itertools import islice

import pandas as pd
import torch
from torch_geometric.utils import scatter

from torch_geometric_hsal import (
    MovieLens,
    NextItemLoader,
    SequelSampler,
    SubgraphHead,
    time_split,
)
from torch_geometric_hsal.data import horizon_targets
from torch_geometric_hsal.evaluation import Horizon

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--steps', type=int, default=60)
parser.add_argument('--lr', type=float, default=0.03)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

RATES, DAY = ('user', 'interacts', 'item'), 86_400
HOSTS, EARLY_ON = ('site', 'hosts', 'user'), ('item', 'early_on', 'site')
data = MovieLens('data/movielens', 'latest-small')[0]
(user, film), time = data[RATES].edge_index, data[RATES].time
place = pd.Series(time).groupby(user.numpy()).rank(method='first')  # In its history.
place = torch.tensor(place.to_numpy()).float()
is_early = place <= 400
data['site'].num_nodes = 1
data[HOSTS].edge_index = torch.cartesian_prod(torch.tensor([0]), user.unique()).t()
data[EARLY_ON].edge_index = torch.stack([film, torch.zeros_like(film)])[:, is_early]
data[EARLY_ON].time = time[is_early]
data[EARLY_ON].edge_attr = place[is_early].log() - 3
caps = {RATES: [20, 8, 20], HOSTS: 1, EARLY_ON: 12_000}

# Training asks what the test will: at a moment, for all films of the period after it.
cuts = time.sort().values[torch.arange(100) * len(time) // 100]
start = torch.arange(20, 70)
targets = horizon_targets(data, cuts[start], cuts[(start + 10).clamp(max=70)])
first_rated = scatter(time, film, dim_size=data['item'].num_nodes, reduce='min')
targets = targets[first_rated[targets.item] < targets.time]  # Others are not out yet.
sampler = SequelSampler(data, num_neighbors=caps)
# The site's edges tell what is popular, in place of the loader's trends.
loader = NextItemLoader(
    data, sampler, targets, 32, True, trends=False, multi_label=True
)
head = SubgraphHead(data.metadata(), channels=8)
optimizer = torch.optim.AdamW(head.parameters(), args.lr)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, args.steps)
for batch in islice(loader, args.steps):
    optimizer.zero_grad()
    head.loss(batch).backward()
    optimizer.step()
    schedule.step()


def score(past, targets):
    sampler = SequelSampler(past, num_neighbors=caps)
    (batch,) = NextItemLoader(past, sampler, targets, len(targets), trends=False)
    return head(batch)


def recent_popularity(past, targets):
    """Counts the last tenth of the log before the cut."""
    latest = past[RATES].edge_index[1, past[RATES].time.argsort()[-len(time) // 10 :]]
    return latest.bincount(minlength=past['item'].num_nodes).repeat(len(targets), 1)


results, models = {}, {'head': score, 'recent popularity': recent_popularity}
periods = {'val': (cuts[70], cuts[80]), 'test': (cuts[80], time.max() + DAY)}
for stage, (at, end) in periods.items():
    split, days = time_split(data, val_ratio=0, at=int(at)), int(end - at) // DAY
    horizon = Horizon(data, split, days, at=int(at), new_users=True)
    found = horizon.evaluate(models, k=20, baselines=False)
    results[stage], results['baseline'] = found.recall.values()
    print(pd.DataFrame({f'{stage} recall@20': found.recall, 'MAP@20': found.map}))
