"""Wrote `format_3`: a model with every part of that version, and its lists.

Run it from `tests` as `python -m recommender.stored.write_format_3`, and only while the
version is unreleased.
"""

from pathlib import Path

from recommender.stored import write_format_2

from torch_geometric_hsal import Recommender

FOLDER = Path(__file__).parent / 'format_3'


def tables():
    """Those of `format_2`, with two withdrawn items and two in a second series."""
    events, items = write_format_2.tables()
    withdrawn = [True, int(events['time'].median())] + [False] * (len(items) - 2)
    other = dict(zip(items.index[items['series'].notna()][[0, -1]], ['X #1', 'X #2']))
    return events, items.assign(
        withdrawn=withdrawn, other_series=items.index.map(other)
    )


def to_forget(events):
    """The arguments of three calls of `forget`: a user, a span, and a user's span."""
    users, times = events['user'].unique().tolist(), sorted(events['time'])
    return [
        {'users': users[:1]},
        {'before': times[10]},
        {'users': users[1:2], 'after': times[20], 'before': times[-20]},
    ]


if __name__ == '__main__':
    FOLDER.mkdir(exist_ok=True)
    settings = {'hidden_channels': 8, 'head_channels': 8, 'max_items_per_user': 8}
    events, items = tables()
    model = Recommender(**settings, predict='loan', max_epochs=5).fit(events, items)
    for arguments in to_forget(events):
        model.forget(**arguments)
    model.save(FOLDER / 'timeline.hsal')
    saved = Recommender.load(FOLDER / 'timeline.hsal')
    write_format_2.lists(saved).to_csv(FOLDER / 'timeline.csv', index=False)
