import pytest
import torch

from torch_geometric_hsal.data import IdMap


def test_both_ways():
    ids = IdMap(['b', 'a', 7])
    assert ids.to_index([7, 'b', 7]).tolist() == [2, 0, 2]
    assert ids.to_raw(torch.tensor([2, 1])).tolist() == [7, 'a']
    assert ids.find(['7', 'a']).tolist() == [-1, 1]
    assert ids.to_index([]).tolist() == ids.to_raw([]).tolist() == []
    assert (len(ids), 'a' in ids, 'c' in ids) == (3, True, False)


def test_errors():
    ids = IdMap(['a', 'b'])
    with pytest.raises(KeyError, match="Unknown id 'c'"):
        ids.to_index(['a', 'c'])
    with pytest.raises(TypeError, match='list of ids'):
        ids.to_index('ab')
    for index in (-1, 2):
        with pytest.raises(IndexError, match=str(index)):
            ids.to_raw([index])
    with pytest.raises(ValueError, match="'a' is listed twice"):
        IdMap(['a', 'b', 'a'])
