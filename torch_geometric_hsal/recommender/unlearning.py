"""Takes out of a network what only some items' events have taught its words."""

import copy

import numpy as np
import torch

from .network import Network
from .word_embedding import WordEmbedding


def words_only_of(
    word: np.ndarray, these: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """The words that some of `these` items have, and none of the `others`."""
    return np.setdiff1d(word[these], np.append(word[others], -1))


@torch.no_grad()
def without_words(network: Network, dropped: np.ndarray) -> Network:
    """A copy that knows none of these words. The items' rows still hold their share."""
    network = copy.deepcopy(network)
    if (old := network.words) is not None:
        vocabulary = old.vocabulary.cpu().numpy()
        kept = np.flatnonzero(~np.isin(vocabulary, dropped))
        new = WordEmbedding(vocabulary[kept], len(old.centre)).to(old.weight)
        new.weight[:], new.centre[:] = old.weight[kept], old.centre
        network.words = new
    return network
