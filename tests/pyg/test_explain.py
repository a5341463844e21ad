"""PyG's explainers, asked why user 0 gets its score for item 4."""

import pytest
import torch
from checks import WIDTH
from torch.testing import assert_close
from torch_geometric.explain import (
    AttentionExplainer,
    CaptumExplainer,
    Explainer,
    GNNExplainer,
)

from torch_geometric_hsal import HSALGNN
from torch_geometric_hsal.data import Schema

INTERACTS, REVERSE, SEQUEL_OF = Schema().edge_types


class OneScore(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = HSALGNN(3, 5, WIDTH, num_layers=2)

    def forward(self, x_dict, edge_index_dict, ordinal_dict):
        query = self.network(x_dict, edge_index_dict, ordinal_dict)
        return self.network.score(query)[:1, 4:]


@pytest.fixture
def model():
    return OneScore().double().eval()


@pytest.fixture
def explain(data, x_dict, model):
    def run(algorithm, **options):
        config = {'mode': 'regression', 'task_level': 'graph', 'return_type': 'raw'}
        explainer = Explainer(
            model, algorithm, 'model', config, edge_mask_type='object', **options
        )
        features = {t: x.detach() for t, x in x_dict.items()}
        return explainer(features, data.edge_index_dict, ordinal_dict=data.ordinal_dict)

    return run


@pytest.mark.parametrize(
    'make',
    [lambda: GNNExplainer(epochs=3), lambda: CaptumExplainer('IntegratedGradients')],
    ids=['GNNExplainer', 'Captum'],
)
def test_masks_mark_the_edges_that_reach_the_score(data, x_dict, model, explain, make):
    args = (x_dict, data.edge_index_dict, data.ordinal_dict)
    before = model(*args)
    explanation = explain(make(), node_mask_type='attributes')
    taken = torch.tensor([0, 2, 3])
    for edge_type in (INTERACTS, SEQUEL_OF):
        reaches = torch.isin(data[edge_type].edge_index[1], taken)
        assert (explanation[edge_type].edge_mask != 0).equal(reaches)
    reaches = data[REVERSE].edge_index[1] == 0
    assert (explanation[REVERSE].edge_mask != 0).equal(reaches)
    assert explanation['item'].node_mask[4].all()  # Only as a sequel is it heard.
    assert_close(model(*args), before)


def test_attention_explainer(data, x_dict, model, explain):
    masks = explain(AttentionExplainer(reduce='mean')).edge_mask_dict
    edges, layers = (data.edge_index_dict, data.ordinal_dict), []
    for conv in model.network.convs:
        x_dict, weights = conv(x_dict, *edges, return_attention_weights=True)
        layers.append(weights)
    expected = {t: torch.cat([w[t] for w in layers], 1).mean(1) for t in layers[0]}
    expected[SEQUEL_OF] = torch.tensor([0.5, 0.5, 1.0]).double()
    assert_close(masks, expected)
