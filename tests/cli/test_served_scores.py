import pandas as pd
import torch
from shop import tables, trained

from torch_geometric_hsal import Targets
from torch_geometric_hsal.cli.input_files import Inputs
from torch_geometric_hsal.cli.served_scores import served_scores


def test_a_seen_row_counts_only_for_cutoffs_after_it():
    model = trained()
    events, ids, last = model.events, model.ids, len(model.events) - 1
    item = model.recommend(['u1'])['item'][0]
    seen = pd.DataFrame({'user': 'u1', 'item': [item, 'unknown'], 'seen_only': True})
    rows = pd.concat([events[:last], seen, events[last:]]).fillna({'seen_only': False})
    score = served_scores(model, Inputs(events, tables()[1], rows), ids)

    user = ids.user.to_index(['u1', 'u1', 'u2'])
    targets = Targets(user, torch.tensor([last - 1, last, last]))
    found, plain = score(model.data, targets), model.served_score(model.data, targets)
    assert found[[0, 2]].equal(plain[[0, 2]])
    index = ids.item.to_index([item])
    assert found[1, index] == -torch.inf < plain[1, index]
