"""Describes films by a language model's vectors of their titles.

It needs `pip install sentence-transformers`, and downloads that model and the data.
"""

from sentence_transformers import SentenceTransformer

from torch_geometric_hsal import MovieLens, Recommender

films = MovieLens('data/movielens', '100k')
encoder = SentenceTransformer('sentence-transformers/all-MiniLM-L6-v2')
items = films.items.assign(features=list(encoder.encode(films.items['title'].tolist())))
model = Recommender(max_epochs=1).fit(films.events, items)

# A film that nobody has rated yet is ranked by what its title means.
new = {'item': [9001], 'title': ['Voyage to the Stars (1999)']}
model.append(films.events[:0], new | {'features': encoder.encode(new['title'])})
history = items['item'][items['title'].str.startswith('Star Trek')]
lists = model.recommend(history=history, k=len(items))
shown = lists[(lists['rank'] <= 5) | (lists['item'] == 9001)]
print(shown[['rank', 'title', 'reason']].to_string())
