"""Fits the head on targets that the embeddings have never been trained on.

On its own training targets, an encoder is right far more often than in service. A head
that learnt from those would trust it too much, the more so the longer it has trained.
"""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.optim import AdamW

from ...data import EventStore
from ...events.content import WORD, WORD_WEIGHT
from ...events.hold_out import Examples
from ..network import Network
from ..scorer import Scorer
from .optimization import HEAD_RATE, falling_rate

#: The targets in a step, and the weight decay.
BATCH_SIZE, WEIGHT_DECAY = 256, 0.1
#: The passes over the targets aim at this many steps, within bounds. More steps are
#: smaller.
STEPS, MIN_PASSES, MAX_PASSES = 400, 5, 15
#: Items with up to this share of the events are shown as if nobody had taken them.
ARRIVING_SHARE = 0.1


@torch.enable_grad()
def fit_head(network: Network, held_out: Examples) -> float:
    """Trains the head alone, and returns the factor that it wants the queries to have.

    The queries and candidates are computed once, which is most of the work.
    """
    head = network.head
    assert head is not None
    store, table = _with_arrivals(network, held_out.store)
    is_new = torch.from_numpy(store.first_row != held_out.store.first_row)
    batches = []
    with torch.no_grad():
        for batch in Scorer(network.eval(), store).loader(held_out.targets, BATCH_SIZE):
            features = batch.candidates.features.half()  # They fill most of the memory.
            candidates = batch.candidates._replace(features=features)
            y = batch[store.schema.user].y
            # An arrival that is no candidate would only teach that trends mislead.
            counts = ~is_new[y] | (candidates.item == y.view(-1, 1)).any(dim=1)
            query = network.query(batch)
            batches.append((counts, query, candidates, batch.negatives, y))
    passes = min(max(STEPS // len(batches), MIN_PASSES), MAX_PASSES)
    order = torch.cat([torch.randperm(len(batches)) for _ in range(passes)])
    log_scale = table.new_zeros((), requires_grad=True)
    lr = HEAD_RATE * network.settings.lr * min(STEPS / len(order), 1)
    optimizer = AdamW(head.parameters(), lr, weight_decay=WEIGHT_DECAY, fused=True)
    optimizer.add_param_group({'params': [log_scale], 'weight_decay': 0})
    schedule = falling_rate(optimizer, len(order))
    for counts, query, *rest in (batches[number] for number in order):
        losses, _, _ = head.loss_terms(query * log_scale.exp(), table, *rest)
        (losses * counts).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return log_scale.exp().item()


def _with_arrivals(network: Network, store: EventStore) -> tuple[EventStore, Tensor]:
    """The store and the embeddings, in which some items look as if they were new.

    In many logs no item is new by the time of the latest targets, and the head would
    never learn to show one to its group's readers. Items are drawn by their popularity,
    as a release is wanted more than the old titles that they have passed over.
    """
    has_group = store.catalogue.group >= 0
    if not (network.settings.new_items and has_group.any()):
        return store, network.table.detach()
    count = np.diff(store.index.item_ptr).astype(float)
    chance = np.minimum(ARRIVING_SHARE * count * count.sum() / (count @ count), 0.5)
    is_new = has_group & (torch.rand(store.num_items).numpy() < chance)
    store, network = copy.copy(store), copy.deepcopy(network)
    at_the_end = np.maximum(store.first_row, len(store) - 1)
    store.first_row = np.where(is_new, at_the_end, store.first_row)
    words = None
    if WORD in store.content:
        words = (store.content[WORD], store.content[WORD_WEIGHT])
    network.start_anew(is_new, words)
    return store, network.table.detach()
