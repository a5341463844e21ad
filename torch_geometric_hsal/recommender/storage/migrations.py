"""Brings the header and the weights' names of earlier formats up to the newest.

The tables here say what a stored file means, so they must never change.
"""

import re
from itertools import product
from typing import Any

Header = dict[str, Any]


def migrate(header: Header, weights: list[str]) -> tuple[Header, dict[str, str]]:
    """Returns the newest format's header, and each weight's name in the file."""
    names = {name: name for name in weights}
    if header['version'] < 1:
        raise ValueError('It has no valid version')
    if header['version'] == 1:
        header = _format_1_to_2(header)
        names = {name: name for name in weights if _WEIGHT.fullmatch(name)}
    if header['version'] == 2:
        header = _format_2_to_3(header)
    # `query_dropout` acted only in training, so a model scores the same without it.
    for key in ('settings', 'given_settings'):
        kept = {k: x for k, x in header[key].items() if k != 'query_dropout'}
        header = header | {key: kept}
    return header, names


def _format_1_to_2(header: Header) -> Header:
    """Adds the sources, features and settings that format 1 did not name."""
    switches = dict.fromkeys(_LATER_SWITCHES, False)
    return header | {
        'version': 2,
        'first_version': 1,
        'sources': [{'name': name, 'constants': x} for name, x in _SOURCES.items()],
        'features': _FEATURES if header['settings']['head'] else [],
        'settings': _LATER_SETTINGS | switches | header['settings'],
        'given_settings': _LATER_SETTINGS | header['given_settings'],
    }


def _format_2_to_3(header: Header) -> Header:
    """Replaces `first_version`, the format in which the log was begun, by options.

    Its networks learnt time gaps in the log's own unit, whatever that was.
    """
    options = _readers_of_format_1() if header['first_version'] == 1 else {}
    settings = header['settings'] | {'time_unit': 1}
    return header | {'version': 3, 'reader_options': options, 'settings': settings}


def _readers_of_format_1() -> dict[str, dict[str, Any]]:
    """The options with which the readers give events the ids and times of format 1.

    Its release took the first usual heading for each role, made one item of each
    title, read binary columns in hexadecimal, and knew no kinds, texts or tags.
    """

    def joined(firsts: str, seconds: str = '') -> list[str]:
        return [a + b for a, b in product(firsts.split(), seconds.split() or [''])]

    people = (
        'user customer member patron borrower reader viewer student learner player '
        'listener reviewer visitor client buyer profile subscriber account'
    )
    works = 'book movie film product game course episode video track song anime article'
    acts = 'order purchase transaction checkout loan borrow issue rating review invoice'
    done = (
        'ordered purchased borrowed checkedout read watched viewed played rated '
        'started finished completed created added'
    )
    headings = {
        'user': joined(people, 'id idx key number no code')
        + joined(f'uid cardnumber {people}')
        + joined(people, 'email name')
        + ['email'],
        'item': joined('bib biblio', 'id number num')
        + joined(f'item {works} content', 'id idx')
        + joined('item iid sku asin isbn13 isbn stockcode')
        + joined('item product article', 'key number no code')
        + joined(f'{works} title')
        + joined(f'item {works} content', 'title name')
        + ['lineitemname'],
        'time': joined('timestamp time datetime unixtime unixreviewtime ts')
        + joined('timestampms timems timestamputc date')
        + joined(f'event start {acts}', 'timestamp datetime date time')
        + joined(done, 'at on date')
        + joined('date', done)
        + joined('viewdate watchdate playdate when'),
        'clock': ['time'],
    }
    both = {'namesakes': '', 'decode_binary': False}
    return {
        'events': both | {'headings': headings, 'kind': ''},
        'items': both | {'text': '', 'tags': ''},
    }


#: The settings that format 1 lacks, with the values by which its models behave.
_LATER_SETTINGS = {
    'history_memory': 1024,
    'predict': None,
    'head_channels': 32,
    'gap_dropout': 0.0,
    'idle_share': 0.0,
    'deepen': False,
    'muon': False,
}
#: The sources that it lacks. They are off until a `fit` without a warm start.
_LATER_SWITCHES = ('words', 'vectors', 'new_items', 'ratings', 'kinds')

#: Its sources, which the settings `series`, `groups`, `trend` and `votes` switch.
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

#: Its features of candidates, in the order of the head's input.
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

#: The names of its weights. Other members under `weights/` are ignored.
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
