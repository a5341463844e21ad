"""Adds a candidate source of one's own: the items that have just come out."""

from dataclasses import dataclass

import numpy as np

from torch_geometric_hsal import Recommender, SyntheticSeries
from torch_geometric_hsal.candidates import CandidateSource


@dataclass(frozen=True)
class JustOut(CandidateSource):
    most: int = 4  # A field is a constant, which the model file stores.

    name = 'just out'
    features = ('novelty',)
    kinds = ('just out',)
    turn = 15  # After series, and before the others can claim its items.

    def prepare(self, store):
        """The items by their release, once for each graph."""
        return np.argsort(store.catalogue.release, kind='stable')

    def propose(self, batch, by_release):
        release = batch.store.catalogue.release[by_release]
        num_out = release.searchsorted(batch.asked_at, side='right')
        # Twice as many as are wanted, as `offer` skips what the user has seen.
        place = num_out[:, None] - 1 - np.arange(2 * self.most)
        newest = np.where(place >= 0, by_release[place.clip(min=0)], -1)
        batch.offer(newest, 'just out', self.most)

    def describe(self, batch, by_release):
        """Every candidate gets the feature, whichever source proposed it."""
        age = batch.asked_at[:, None] - batch.store.catalogue.release[batch.item]
        batch.set_feature('novelty', 30 / (1 + age.clip(min=0) / 86_400))

    def explain(self, listed):
        return ['just out'] * len(listed.item)


library = SyntheticSeries(num_users=100, num_items=200)
# Made-up releases: each item comes out just before it is first borrowed.
first_loan = library.events.groupby('item')['time'].min()
items = library.items.assign(release=library.items['item'].map(first_loan))

model = Recommender(sources=[JustOut()], max_epochs=3, progress=False)
model.fit(library.events, items)
lists = model.recommend(k=50, at=first_loan.max())  # On the day of the last release.
print(lists[lists['reason'] == 'just out'].head())
