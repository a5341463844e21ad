"""Runs `SequelSubgraph` on six books, and draws what it sampled. Needs matplotlib."""

import argparse

from matplotlib.figure import Figure

from torch_geometric_hsal import SequelSubgraph, build_graph

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--out', default='subgraph.png')
args = parser.parse_args()

dune = ['Dune', 'Dune Messiah', 'Children of Dune']
log = [
    ('bob', 'Dune'),
    ('ann', 'Dune'),
    ('bob', 'Emma'),
    ('cem', 'Emma'),
    ('cem', 'Ulysses'),
    ('ann', 'Walden'),
]
data, ids = build_graph(
    {'user': [user for user, _ in log], 'item': [item for _, item in log]},
    {'item': dune, 'series': ['Dune'] * 3, 'position': [1, 2, 3]},
)

# Event 5 comes after the cutoff, and Cem is a round too far away.
ann = int(ids.user.to_index(['ann']))
sub = SequelSubgraph(order=0, user=ann, cutoff=4)(data)
sampled = [*ids.user.to_raw(sub['user'].n_id), *ids.item.to_raw(sub['item'].n_id)]
print('Sampled:', ', '.join(sampled))

place = {'ann': (0.5, 1), 'bob': (2, 1), 'cem': (3.5, 1)}
place |= {'Walden': (0, 0), 'Dune': (1.25, 0), 'Emma': (2.75, 0), 'Ulysses': (4, 0)}
place |= {'Dune Messiah': (0.25, -1), 'Children of Dune': (2.25, -1)}
figure = Figure(figsize=(6, 3.2), layout='constrained')
axes = figure.add_subplot(xlim=(-0.5, 4.5), ylim=(-1.3, 1.3))
axes.set_title('The sub-graph of Ann at cutoff 4 (grey: left out)')
axes.axis('off')
boxes = {}
for name, xy in place.items():
    color = 'lightskyblue' if name in sampled else '0.92'
    box = {'boxstyle': 'round', 'facecolor': color, 'edgecolor': 'none'}
    boxes[name] = axes.text(*xy, name, ha='center', va='center', bbox=box)

for edge, (user, item) in enumerate(log):
    color = 'tab:blue' if edge in sub['interacts'].e_id else '0.75'
    (x0, y0), (x1, y1) = place[user], place[item]
    axes.plot([x0, x1], [y0, y1], color=color)
    axes.text((x0 + x1) / 2, 0.45, str(edge), color=color, backgroundcolor='white')
for edge in sub['sequel_of'].edge_index.t():
    later, earlier = ids.item.to_raw(sub['item'].n_id[edge])
    ends = {
        'patchA': boxes[later],
        'patchB': boxes[earlier],
        'shrinkA': 8,
        'shrinkB': 8,
    }
    arrow = {'arrowstyle': '->', 'color': 'tab:orange', **ends}
    axes.annotate('', place[earlier], place[later], arrowprops=arrow)
axes.text(1.95, -0.45, 'sequel_of', color='tab:orange')
figure.savefig(args.out)
