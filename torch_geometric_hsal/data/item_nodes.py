"""Adds what items have in common, such as authors and words, to a graph as nodes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import HeteroData

from ..events.ids import IdMap, number_ids
from ..events.schema import BY_AUTHOR, reverse_of
from ..events.tables import Table, as_frame
from ..events.words import Words


def add_item_nodes(
    data: HeteroData,
    item_type: str,
    names: Sequence[str],
    table: Table | None,
    ids: IdMap,
) -> None:
    """Adds a node type for each name, with edges to and from its items.

    A table without authors, tags or words gives such a type no nodes, so that the
    graphs of different logs have the same types.
    """
    if table is None:
        raise ValueError("'nodes' come from the series table, but there is none")
    rows = as_frame(table, 'series').drop_duplicates('item')
    rows = rows.set_axis(ids.find(rows['item']).numpy())
    for name in names:
        if name in data.node_types:
            raise ValueError(f"'nodes' names {name!r}, which the graph has already")
        weight = None
        if name == 'word':
            item, node, weight = _shared_words(rows)
        else:
            item, node = _labels(rows, name)
        relation = BY_AUTHOR[1] if name == 'author' else f'has_{name}'
        edge_type = (item_type, relation, name)
        data[name].num_nodes = int(node.max(initial=-1)) + 1
        index = torch.from_numpy(np.stack([item, node], dtype=np.int64))
        data[edge_type].edge_index = index
        data[reverse_of(edge_type)].edge_index = index.flip(0)
        if weight is not None:
            for t in (edge_type, reverse_of(edge_type)):
                data[t].edge_weight = torch.from_numpy(weight)


def _shared_words(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Items, their words and the TF-IDF weights. A word of one item joins nothing."""
    if (words := Words.fit(rows)) is None:
        return np.empty(0, int), np.empty(0, int), np.empty(0, np.float32)
    at = (words.word >= 0).nonzero()
    is_shared = pd.Index(words.word[at]).duplicated(keep=False)
    row, place = (x[is_shared] for x in at)
    node = np.unique(words.word[row, place], return_inverse=True)[1]
    return rows.index.to_numpy()[row], node, words.weight[row, place]


def _labels(rows: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Items, and the numbers of their labels in a column."""
    usual = {'author': 'group', 'tag': 'tags'}.get(name)
    column = next((x for x in (usual, name) if x in rows), None)
    if column is None and usual is None:
        raise ValueError(f"'nodes' names {name!r}, which is no column of {list(rows)}")
    cells = pd.Series() if column is None else rows[column].dropna()
    if name != 'author':
        cells = cells.map(lambda x: x.split(';') if isinstance(x, str) else x).explode()
        cells = cells.map(lambda x: x.strip() if isinstance(x, str) else x)
    cells = cells[cells.notna() & (cells != '')]
    pairs = np.stack([cells.index.to_numpy(int), number_ids(cells)[0]])
    item, node = np.unique(pairs, axis=1)
    return item, node
