import numpy as np
import pandas as pd
import pytest

from torch_geometric_hsal.cli.evaluate import shuffle_ties
from torch_geometric_hsal.cli.inspect import warn_of_ordered_ties

# Each of ten users takes five items a day, in the order of their ids.
LOG = pd.DataFrame(
    {'user': np.tile(np.arange(10).repeat(5), 2), 'time': np.arange(2).repeat(50)}
).assign(item=np.arange(100) % 5 + 8)


def test_only_ties_are_shuffled_and_the_seed_decides_how():
    shuffled = shuffle_ties(LOG, -1)
    assert shuffled['time'].equals(LOG['time'])
    assert sorted(shuffled.to_numpy().tolist()) == sorted(LOG.to_numpy().tolist())
    assert shuffled.equals(shuffle_ties(LOG, -1))
    assert not shuffled.equals(shuffle_ties(LOG, 0))
    with pytest.raises(ValueError, match='needs a log with times'):
        shuffle_ties(LOG.drop(columns='time'), 0)


@pytest.mark.parametrize(
    'log',
    [LOG, LOG[::-1], LOG.astype({'item': str}), LOG.assign(item=[*'abcde'] * 20)],
)
def test_ties_that_follow_the_ids_bring_a_warning(log, capsys):
    warn_of_ordered_ties(log)
    assert '89% of the steps take no time, and 100% of' in capsys.readouterr().err


@pytest.mark.parametrize(
    'log',
    [
        shuffle_ties(LOG, 0),
        LOG[:30],
        LOG.assign(time=range(100)),
        LOG.assign(item=0),
        LOG.drop(columns='time'),
    ],
)
def test_other_logs_bring_none(log, capsys):
    warn_of_ordered_ties(log)
    assert capsys.readouterr().err == ''
