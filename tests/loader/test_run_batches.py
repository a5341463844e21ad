from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_hsal import (
    NextItemLoader,
    TimelineSampler,
    build_graph,
    time_split,
)
from torch_geometric_hsal.data import Targets
from torch_geometric_hsal.loader.run_batches import RunBatches


def loaders(lengths, world_size, **options):
    user = [u for u, length in enumerate(lengths) for _ in range(length + 1)]
    data, _ = build_graph({'user': [*user, 0], 'item': range(len(user) + 1)})
    data, targets = time_split(data, val_ratio=0, at=len(user)).train
    sampler = TimelineSampler(data, run_length=4)
    return targets, [
        NextItemLoader(
            data, sampler, targets, rank=rank, world_size=world_size, **options
        )
        for rank in range(world_size)
    ]


@given(
    lengths=st.lists(st.integers(1, 40), min_size=3, max_size=8),
    world_size=st.integers(1, 3),
    batch_size=st.integers(1, 50),
    shuffle=st.booleans(),
)
def test_processes_share_out_the_users_in_equally_many_batches(
    lengths, world_size, batch_size, shuffle
):
    user = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    targets, users, visited = Targets(user, torch.arange(len(user))), [], []
    for rank in range(world_size):
        loader = RunBatches(targets, batch_size, shuffle, 4, None, rank, world_size)
        batches = list(loader)
        assert len(batches) == len(loader) == -(-len(targets) // batch_size)
        assert all(map(len, batches))
        own = torch.cat(batches).unique()
        assert sum(map(len, batches)) == max(len(own), len(loader))
        assert loader.num_own == len(own)
        users += targets.user[own].unique().tolist()
        visited += own.tolist()
    assert sorted(users) == list(range(len(lengths)))
    assert sorted(visited) == list(range(len(targets)))


def test_each_loader_has_its_share():
    targets, shares = loaders([6, 2], world_size=2)
    for user, (loader, share) in enumerate(zip(shares, (0.75, 0.25))):
        (batch,) = loader
        assert loader.share == share
        assert set(targets.user[batch['user'].input_id].tolist()) == {user}


def test_more_processes_than_users_are_refused():
    with pytest.raises(ValueError, match='3 processes cannot share the targets of 2'):
        loaders([5, 5], world_size=3)


def test_a_large_share_is_cut_right_where_integers_have_32_bits(monkeypatch):
    user = torch.arange(70_000) // 69_999
    batches = RunBatches(Targets(user, user, user), 2, False, 1, world_size=2)
    monkeypatch.setattr(np, 'arange', partial(np.arange, dtype=np.int32))
    assert torch.cat(list(batches)).tolist() == list(range(69_999))
