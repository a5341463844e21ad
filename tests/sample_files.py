"""Made-up files under the names that the manual and the examples use."""

from torch_geometric_hsal import SyntheticSeries

VIEWING = """\
Profile Name,Start Time,Duration,Title,Supplemental Video Type
Ann,2021-03-14 21:09:26,00:45:10,Tides: Season 1: Ebb (Episode 2),
Ann,2021-03-13 20:09:26,00:52:07,Tides: Season 1: Flow (Episode 1),
Ann,2021-03-12 20:09:26,00:01:07,Season 1 Trailer: Tides,TRAILER
"""


def write_sample_files(folder):
    """With the publishers' files in place, the data sets download nothing."""
    log = SyntheticSeries(num_users=40, num_items=60)
    events, items = log.events.assign(rating=5), log.items
    ratings = events[['user', 'item', 'rating', 'time']]
    films = items[['item', 'title']].assign(genres='Drama')
    films.loc[0, 'title'] = 'Toy Story (1995)'

    def csv(table, *header):
        return table.to_csv(index=False, header=list(header))

    def dat(table):
        return ''.join('::'.join(map(str, row)) + '\n' for row in table.to_numpy())

    files = {
        'ViewingActivity.csv': VIEWING,
        'data/goodbooks/raw/ratings.csv': csv(
            events[['user', 'item', 'rating']], 'user_id', 'book_id', 'rating'
        ),
        'data/goodbooks/raw/books.csv': csv(
            items[['item', 'group', 'title']], 'book_id', 'authors', 'title'
        ),
        'data/movielens/1m/raw/ratings.dat': dat(ratings),
        'data/movielens/1m/raw/movies.dat': dat(films),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding='utf-8')
