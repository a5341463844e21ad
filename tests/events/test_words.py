import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from torch_geometric_hsal import build_graph
from torch_geometric_hsal.data.from_graph import store_of
from torch_geometric_hsal.events.event_log import EventLog
from torch_geometric_hsal.events.words import MAX_WORDS, Words, split_words

TITLES = ['red fox', 'red red hen', 'the fox and the hen', 'owl', None, 'Red Fox']
EVENTS = {'user': [0, 0], 'item': [0, 1]}


def cosines(words):
    rows = [dict(zip(*row)) for row in zip(words.word, words.weight)]
    return np.array(
        [[sum(x * b.get(k, 0) for k, x in a.items()) for b in rows] for a in rows]
    )


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        ('Salt &amp; Pepper&#39;s STRASSE', ['salt', 'pepper', 's', 'strasse']),
        ('Caf&amp;eacute; Straße_2', ['café', 'strasse', '2']),
        ('Тихая гавань', ['тихая', 'гавань']),
        ('हिन्दी कहानी', ['हिन्दी', 'कहानी']),
        ('進撃の巨人\uff13 Live', [*'進撃の巨人', '3', 'live']),
        ('cafe\u0301', ['café']),
    ],
)
def test_words_of_any_script(text, words):
    assert split_words(text) == words


def test_it_is_the_usual_tf_idf():
    plain = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    matrix = plain.fit_transform([title or '' for title in TITLES])
    found = cosines(Words.fit(pd.DataFrame({'title': TITLES})))
    np.testing.assert_allclose(found, (matrix @ matrix.T).toarray(), atol=1e-6)


def test_a_long_text_keeps_its_rarest_words():
    common = ' '.join(f'w{k}' for k in range(200))
    words = Words.fit(
        pd.DataFrame({'text': [common, f'{common} yeti', 'yeti', common]})
    )
    assert words.word.shape == (4, MAX_WORDS)
    assert cosines(words)[1, 2] > 0


def test_appending_moves_no_other_items_vector():
    items = {'item': range(6), 'title': TITLES}
    log = EventLog.of(EVENTS, items, content=True, words=True)
    new = {'item': [6, 7, 3], 'title': ['red fox', 'big yeti', 'big yeti']}
    later = log.append({'user': [0], 'item': [8]}, new | {'tags': [None, ['x'], 'x']})
    found, kept = cosines(later.words), [0, 1, 2, 5]
    assert (found[np.ix_(kept, kept)] == cosines(log.words)[np.ix_(kept, kept)]).all()
    new, yeti = later.item_ids.find([6, 7]).tolist()
    assert (found[0, new], found[3, yeti]) == pytest.approx((1, 1))
    assert not found[later.item_ids.find([8])].any()


def test_a_graph_has_content_only_on_request():
    items = {'item': [1, 2], 'title': ['a', 'b'], 'features': torch.ones(2, 3)}
    assert store_of(build_graph(EVENTS, items)[0]).content == {}
    data, _ = build_graph(EVENTS, items, content=True)
    assert data['item'].content_vector.tolist() == [[0] * 3, [1] * 3, [1] * 3]
    assert (data['item'].content_word >= 0).sum(dim=1).tolist() == [0, 1, 1]
    assert store_of(build_graph(EVENTS, content=True)[0]).content == {}


@pytest.mark.parametrize(
    ('name', 'cells'),
    [
        ('features', ['waterproof', 'light']),
        ('features', [[1, 2], [1]]),
        ('features', [[1, np.nan], [1, 2]]),
        ('features', [3, 4]),
        ('tags', [{'a': 1}, None]),
        ('tags', [np.array(1.0), None]),
    ],
)
def test_an_unusable_column_is_ignored(name, cells):
    with pytest.warns(UserWarning, match=f"column '{name}' is ignored"):
        data, _ = build_graph(EVENTS, {'item': [0, 1], name: cells}, content=True)
    assert store_of(data).content == {}
