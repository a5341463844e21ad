"""Explains one recommendation with PyG's `Explainer`. Needs captum and matplotlib."""

import argparse

import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor
from torch_geometric.explain import CaptumExplainer, Explainer

from torch_geometric_hsal import (
    HSALGNN,
    NextItemLoader,
    SequelSampler,
    SequelSubgraph,
    SyntheticSeries,
    leave_one_out,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('--users', type=int, default=300)
parser.add_argument('--epochs', type=int, default=5)
parser.add_argument('--user', type=int, default=0, help='whom to recommend to')
parser.add_argument('--out', default='explanation.png')
args = parser.parse_args()

torch.manual_seed(0)
dataset = SyntheticSeries(args.users, 100, 12 * args.users, regime='series')
data, targets = leave_one_out(dataset[0]).train
caps = {'max_new_users': 5, 'num_hops': 2}
model = HSALGNN(args.users, data['item'].num_nodes, 64, num_layers=2)
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
loader = NextItemLoader(data, SequelSampler(data, **caps), targets, 64, shuffle=True)
for _ in range(args.epochs):
    for batch in loader:
        loss = F.cross_entropy(model.score(model.encode(batch)), batch['user'].y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

sub = SequelSubgraph(user=args.user, **caps)(data)
scores = model.eval().score(model.encode(sub))[0]
user, item = data['interacts'].edge_index
best = int(scores.index_fill(0, item[user == args.user], -torch.inf).argmax())


class BestScore(torch.nn.Module):
    """The one number to explain: the seed's score for the recommended item."""

    def __init__(self) -> None:
        super().__init__()
        self.model = model

    def forward(self, x_dict: dict, edge_index_dict: dict, ordinals: dict) -> Tensor:
        return self.model.score(self.model(x_dict, edge_index_dict, ordinals))[
            :1, [best]
        ]


explainer = Explainer(
    BestScore(),
    CaptumExplainer('IntegratedGradients'),
    explanation_type='model',
    model_config={'mode': 'regression', 'task_level': 'graph', 'return_type': 'raw'},
    edge_mask_type='object',
)
x_dict = {t: x.detach() for t, x in model.embed(sub).items()}
explanation = explainer(x_dict, sub.edge_index_dict, ordinals=sub.ordinal_dict)

titles = dataset.items.title
names = {
    'user': [f'user {user}' for user in sub['user'].n_id.tolist()],
    'item': titles[sub['item'].n_id.tolist()].tolist(),
}
edges = [
    (weight, f'{names[edge_type[0]][src]} → {names[edge_type[2]][dst]}')
    for edge_type, mask in explanation.edge_mask_dict.items()
    for weight, (src, dst) in zip(mask.tolist(), sub[edge_type].edge_index.t().tolist())
]
weights, labels = zip(*sorted(edges, key=lambda edge: -abs(edge[0]))[:8])
print(f'{titles[best]} for user {args.user}, most of all from: {labels[0]}')

figure = Figure(figsize=(9, 3.2), layout='constrained')
figure.suptitle(f'Why user {args.user} is offered {titles[best]}')
axes = figure.add_subplot(xlabel="Effect of the edge's message on the score")
axes.barh(range(len(labels)), weights, tick_label=labels)
axes.invert_yaxis()
figure.savefig(args.out)
