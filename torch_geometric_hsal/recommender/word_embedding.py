"""What the items' words contribute to their embeddings."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.functional import embedding_bag

#: At most this many words get a vector: those that the most items have.
MAX_VOCABULARY = 100_000


class Bags(NamedTuple):
    """A sparse matrix as the arguments of `embedding_bag`, the fastest product."""

    column: Tensor
    start: Tensor
    value: Tensor

    @classmethod
    def of(cls, matrix: csr_array, like: Tensor) -> 'Bags':
        """The matrix, on the device and in the precision of `like`."""
        column, start = (
            torch.from_numpy(x).long().to(like.device)
            for x in (matrix.indices, matrix.indptr[:-1])
        )
        return cls(column, start, torch.from_numpy(matrix.data).to(like))

    def times(self, dense: Tensor) -> Tensor:
        column, start, value = self
        return embedding_bag(column, dense, start, mode='sum', per_sample_weights=value)


class WordEmbedding(Module):
    """A vector for each word that several items have.

    An item's embedding is a part of its own plus its words' vectors, weighted by
    TF-IDF. The network's table holds that sum, so scoring never comes here: `WordAdam`
    keeps the two in step, and a new item starts from :meth:`forward`.

    Args:
        vocabulary: The words' hashes, in rising order.
        channels: The width of the vectors.
    """

    vocabulary: Tensor
    centre: Tensor

    def __init__(self, vocabulary: np.ndarray, channels: int) -> None:
        super().__init__()
        self.weight = Parameter(torch.zeros(len(vocabulary), channels))
        self.register_buffer('vocabulary', torch.tensor(vocabulary, dtype=torch.int32))
        self.register_buffer('centre', torch.zeros(channels))

    def matrix(self, word: np.ndarray, weight: np.ndarray) -> csr_array:
        """The item-word matrix with unit rows, from the arrays of `Words`."""
        vocabulary = self.vocabulary.cpu().numpy()
        item, place = np.nonzero(np.isin(word, vocabulary))
        value = weight[item, place]
        value = value / np.sqrt(np.bincount(item, value**2)[item]).astype(value.dtype)
        column = vocabulary.searchsorted(word[item, place])
        return csr_array((value, (item, column)), (len(word), len(vocabulary)))

    @torch.no_grad()
    def forward(self, word: np.ndarray, weight: np.ndarray) -> Tensor:
        """The sum of some items' word vectors, minus that of the mean item."""
        bags = Bags.of(self.matrix(word, weight), self.weight)
        return bags.times(self.weight) - self.centre

    def centre_on(self, word: np.ndarray, weight: np.ndarray) -> None:
        """Makes the mean of these items the one that :meth:`forward` subtracts."""
        self.centre += self(word, weight).mean(dim=0)


def shared_words(word: np.ndarray) -> np.ndarray:
    """The vocabulary: the words that at least two items have, in rising order."""
    words, count = np.unique(word[word >= 0], return_counts=True)
    commonest = np.argsort(-count, kind='stable')[:MAX_VOCABULARY]
    return np.sort(words[commonest[count[commonest] > 1]])
