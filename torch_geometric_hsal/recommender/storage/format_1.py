"""Reads format 1. Its files name no sources or constants, so those stand here.

Nothing in these tables may change: they say what such a file means.
"""

import re
from typing import Any
from zipfile import ZipFile

from .contents import Contents, assemble
from .members import read_array, read_log, weight_names

#: The settings that came later, as every model of this format behaves.
_LATER_SETTINGS = {
    'history_memory': 1024,
    'predict': None,
    'head_channels': 32,
    'query_dropout': 0.0,
    'gap_dropout': 0.0,
    'idle_share': 0.0,
    'deepen': False,
    'muon': False,
}
#: The sources that came later. They are off, until a `fit` that starts afresh.
_LATER_SWITCHES = ('words', 'vectors', 'new_items', 'ratings', 'kinds')

#: Of these, the settings `series`, `groups`, `trend` and `votes` choose.
_SOURCES: dict[str, dict[str, Any]] = {
    'series': {'share': 1 / 4, 'look_back': 512, 'look_along': 64},
    'repeats': {'share': 3 / 8, 'look_back': 512, 'recency': 16.0},
    'groups': {
        'share': 1 / 8,
        'look_back': 10,
        'max_size': 128,
        'lately': 0.15,
        'lately_weight': 4.0,
        'step_bits': 8,
    },
    'basics': {},
    'trend': {'short': 0.015, 'long': 0.15, 'step_bits': 8},
    'cooccurrence': {
        'max_own_events': 256,
        'num_lists': 10,
        'list_size': 96,
        'list_decay': 0.7,
        'reach': 5,
        'similarity_reach': 10,
        'user_decay': 0.85,
        'step_bits': 4,
    },
}

#: The columns of the head's first weight.
_FEATURES = [
    *(
        f'cooccurrence_{band}_{name}'
        for band in ('last', 'near', 'far')
        for name in (
            *('just_before', 'before', 'just_after', 'after'),
            *('number', 'recent', 'similar_before', 'similar_after'),
        )
    ),
    *('warm', 'cooccurrence_total', 'cooccurrence_share', 'cooccurrence_lists'),
    *('cooccurrence_users', 'history_length', 'trend_short', 'trend_long', 'trend_all'),
    *('next_volume', 'next_volume_but_one', 'earlier_volume'),
    *('series_is_last', 'series_recency', 'series_count', 'series_stay_rate'),
    *('just_later', 'just_earlier', 'same_direction', 'unbegun_first', 'unbegun_later'),
    *('group_is_last', 'group_recency', 'group_count', 'group_stay_rate'),
    *('repeat_count', 'repeat_recency', 'repeat_share'),
]

#: The names that its weights can have. The network still calls them so.
_WEIGHT = re.compile(
    r"""
    encoder\.(user|item|gap)_embedding\.weight
    | encoder\.convs\.\d+\.convs
        \.<(user___interacts___item|item___rev_interacts___user)>\.rank_(key|value)
    | encoder\.convs\.\d+
        \.(fusion\.lin|(norms|lins)\.(user|item)|updates\.(user|item)\.[02])
        \.(weight|bias)
    | (encoder\.readout|head\.(gate|lin_features|lin_query|lin_out))\.(weight|bias)
    | head\.alpha
    """,
    re.VERBOSE,
)


def read(archive: ZipFile, header: dict[str, Any]) -> Contents:
    names = filter(_WEIGHT.fullmatch, weight_names(archive))
    weights = {name: read_array(archive, f'weights/{name}') for name in names}
    added = {
        'first_version': 1,
        'sources': [{'name': name, 'constants': x} for name, x in _SOURCES.items()],
        'features': _FEATURES if header['settings']['head'] else [],
        'settings': _LATER_SETTINGS
        | dict.fromkeys(_LATER_SWITCHES, False)
        | header['settings'],
        'given_settings': _LATER_SETTINGS | header['given_settings'],
    }
    return assemble(header | added, read_log(archive), weights)
