import copy

import numpy as np
import pandas as pd
import pytest
import torch
from checks import Calls
from shop import tables, trained, untrained
from torch.testing import assert_close

from torch_geometric_hsal import Recommender
from torch_geometric_hsal.events.words import Words
from torch_geometric_hsal.recommender import word_embedding
from torch_geometric_hsal.recommender.training import optimization
from torch_geometric_hsal.recommender.training.optimization import WordAdam
from torch_geometric_hsal.recommender.word_embedding import WordEmbedding, shared_words

WORDS = Words.fit(pd.DataFrame({'title': ['red fox', 'red hen', 'fox', 'owl', 'red']}))


def embedding():
    return WordEmbedding(shared_words(WORDS.word), 3)


def test_only_shared_words_count_and_an_item_has_length_one(monkeypatch):
    matrix = embedding().matrix(WORDS.word, WORDS.weight).toarray()
    assert (matrix > 0).sum(axis=1).tolist() == [2, 1, 1, 0, 1]
    np.testing.assert_allclose((matrix**2).sum(axis=1), [1, 1, 1, 0, 1], atol=1e-6)
    monkeypatch.setattr(word_embedding, 'MAX_VOCABULARY', 1)
    assert shared_words(WORDS.word).tolist() == [WORDS.word[4, 0]]


@pytest.mark.parametrize('sparse', [False, True])
def test_the_optimizer_trains_the_sum_as_autograd_would(sparse):
    torch.manual_seed(0)
    words, goal = embedding(), torch.randn(5, 3)
    matrix = words.matrix(WORDS.word, WORDS.weight)
    table = torch.nn.Parameter(torch.randn(5, 3))
    own, shared = (x.detach().clone().requires_grad_() for x in (table, words.weight))
    groups = [{'params': [table]}]
    ours = WordAdam(groups, table, words.weight, matrix, lr=0.1, fused=True)
    plain, dense = torch.optim.Adam([own, shared], 0.1), torch.tensor(matrix.toarray())
    for _ in range(5):
        for optimizer, rows in ((ours, table), (plain, own + dense @ shared)):
            optimizer.zero_grad()
            (rows - goal).pow(4).sum().backward()
            if sparse and optimizer is ours:
                table.grad = table.grad.to_sparse(1)
            optimizer.step()
    assert_close(words.weight, shared)
    assert_close(table, own + dense @ shared)


def test_a_large_catalogue_moves_its_words_less_often(monkeypatch):
    monkeypatch.setattr(optimization, 'ITEMS_PER_STEP', 2)
    words, table = embedding(), torch.nn.Parameter(torch.ones(5, 3))
    matrix = words.matrix(WORDS.word, WORDS.weight)
    groups = [{'params': [table]}]
    optimizer = WordAdam(groups, table, words.weight, matrix, fused=True)
    for step in range(7):
        table.grad = torch.full((5, 3), float(step))
        optimizer.step()
    assert optimizer.state[words.weight]['step'] == 3
    # No gradient is lost: those steps took 0, then 1 + 2 + 3, then 4 + 5 + 6.
    mean = (1 - 0.9**3) * (0.9**3 * 6 + 15) * torch.tensor(matrix.sum(axis=0))
    assert_close(optimizer.state[words.weight]['exp_avg'][:, 0], mean)


@pytest.mark.parametrize('sparse', [False, True])
def test_a_step_reads_no_value_back_and_resumes_in_its_period(sparse, monkeypatch):
    monkeypatch.setattr(optimization, 'ITEMS_PER_STEP', 2)
    words, table = embedding(), torch.nn.Parameter(torch.ones(5, 3))
    matrix = words.matrix(WORDS.word, WORDS.weight)
    state, moved = None, []
    for _ in range(5):
        groups = [{'params': [table]}]
        optimizer = WordAdam(groups, table, words.weight, matrix, fused=True)
        optimizer.load_state_dict(state or optimizer.state_dict())
        table.grad = torch.ones(5, 3).to_sparse(1) if sparse else torch.ones(5, 3)
        before = words.weight.clone()
        with Calls() as calls:
            optimizer.step()
        assert 'aten._fused_adam_.default' in calls.arguments
        assert 'aten._local_scalar_dense.default' not in calls.arguments
        state = optimizer.state_dict()
        moved.append(not words.weight.equal(before))
    assert moved == [True, False, False, True, False]


def with_copies_of_titles(count):
    old = tables()[1].drop_duplicates('title')[:count]
    return pd.DataFrame({'item': old['item'] + ' again', 'title': old['title']}), old


def assert_start_near_their_namesakes(model, new, old):
    table = model.network.table.detach()
    new, old = (table[model.ids.item.to_index(x['item'])] for x in (new, old))
    cosine = torch.cosine_similarity(
        *(x - x.mean(0) for x in (new[:, None], old)), dim=2
    )
    assert cosine.diag().mean() > cosine.mean() + 0.1


def test_an_appended_item_starts_from_its_words_also_after_loading(tmp_path):
    trained().save(tmp_path / 'model')
    models = copy.deepcopy(trained()), Recommender.load(tmp_path / 'model')
    new, old = with_copies_of_titles(40)
    for model in models:
        model.append(tables()[0][:0], new)
        assert_start_near_their_namesakes(model, new, old)
    assert models[0].network.table.equal(models[1].network.table)


def test_a_warm_start_keeps_each_words_vector():
    model, (events, items) = copy.deepcopy(trained()), tables()
    before = model.network.words
    new, old = with_copies_of_titles(40)
    model.settings = untrained(lr=0).settings
    model.fit(events, pd.concat([items, new]), warm_start=True, max_steps=1)
    after = model.network.words
    is_old = torch.isin(after.vocabulary, before.vocabulary)
    assert after.weight[is_old].equal(before.weight) and before.weight.any()
    assert not is_old.all() and not after.weight[~is_old].any()
    assert_start_near_their_namesakes(model, new, old)


def test_titles_that_share_no_word_can_be_trained_on(tmp_path):
    events, items = tables()
    items = items[['item']].assign(title=items['item'])
    untrained().fit(events, items, max_steps=1).save(tmp_path / 'model')
    model = Recommender.load(tmp_path / 'model')
    model.append(events[:0], {'item': ['new'], 'title': ['i1']})
    assert len(model.recommend(['u1'], among=['new'])) == 1
