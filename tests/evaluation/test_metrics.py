import pytest

from torch_geometric_hsal import build_graph, leave_one_out
from torch_geometric_hsal.evaluation.metrics import slice_targets

SERIES = {
    'item': ['a1', 'a2', 'a2 abridged', 'a3', 'b1'],
    'series': ['a', 'a', 'a', 'a', 'b'],
    'position': [1, 2, 2, 3, 1],
}


def slices_of(history, others=(), stage='test'):
    """The slices of one user's target. `others` are the histories of later users."""
    rows = [(u, item) for u, own in enumerate([history, *others]) for item in own]
    user, item = zip(*rows)
    split = leave_one_out(build_graph({'user': user, 'item': item}, SERIES)[0])
    masks = slice_targets(getattr(split, stage), split.train)
    return {name for name, mask in masks.items() if mask[0]} - {'new'} ^ {'all'}


@pytest.mark.parametrize(
    ('history', 'expected'),
    [
        (['x', 'a1', 'a2'], {'continuation', 'rare_continuation'}),
        (['a1', 'x', 'a3'], {'continuation', 'rare_continuation'}),
        (['x', 'y', 'a2'], {'other'}),
        (['x', 'a3', 'a2'], {'other'}),
        (['x', 'a2 abridged', 'a2'], {'other'}),
        (['x', 'b1', 'a2'], {'other'}),
        (['x', 'y', 'z'], {'other'}),
        (['a1', 'a2', 'a2'], {'repeat'}),
    ],
)
def test_by_hand(history, expected):
    assert slices_of(history) == expected


def test_later_events_begin_no_series():
    assert slices_of(['x', 'a2', 'a1'], stage='val') == {'other'}


@pytest.mark.parametrize(('count', 'rare'), [(9, True), (10, False)])
def test_rare_means_under_ten_training_events(count, rare):
    others = [['a2']] * count + [['x', 'a2', 'a2']]
    assert ('rare_continuation' in slices_of(['x', 'a1', 'a2'], others)) == rare
