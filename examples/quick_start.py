"""Trains on a made-up library's loans, tests the model, and recommends with reasons."""

import pandas as pd

from torch_geometric_hsal import Recommender, SyntheticSeries, evaluate, leave_one_out

library = SyntheticSeries(num_users=400, num_items=300)
events, items = library.events, library.items
print(f'{len(events):,} loans of {len(items)} books, half of them in series')

# To be tested fairly, a model must not have seen each reader's last loan.
split = leave_one_out(library[0])
model = Recommender(max_epochs=3).fit_split(split)
results = evaluate(model.score, split)
table = {
    name: {
        'HR@10': slices['all']['hr@10'],
        'NDCG@10': slices['all']['ndcg@10'],
        'in a begun series': slices['continuation']['ndcg@10'],
        'elsewhere': slices['other']['ndcg@10'],
    }
    for name, slices in results.items()
}
print("\nEach reader's last loan, ranked against the whole catalogue:")
print(pd.DataFrame(table).T.to_string(float_format='{:.3f}'.format), end='\n\n')

# To recommend, it learns from all of them.
model.fit(events, items)
loans = events.merge(items[['item', 'title']])
lists = model.recommend(k=3)
best = lists[lists['rank'] == 1]
kinds = best['reason'].str.split().str[0]  # Three readers with different reasons.
for user in best['user'][~kinds.duplicated()].head(3):
    print(f'\nReader {user} last took')
    for title in loans['title'][loans['user'] == user].tail(3):
        print(f'     {title}')
    print('and is offered')
    for row in lists[lists['user'] == user].itertuples():
        print(f'  {row.rank}. {row.title}\n       {row.reason}')
