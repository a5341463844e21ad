"""The package's own sources, and how a sampler lays out what sources fill in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..data import EventStore
from ..events.content import VECTOR, WORD
from ..events.feedback import KIND, LIKING
from .cooccurrence import SUM_FEATURES, TOTAL_FEATURES, CoOccurrence
from .groups import Groups, NewInGroup
from .own_history import Basics, Kinds, Ratings, Repeats
from .series import Series
from .source import CandidateSource, Layout
from .trend import Trend
from .words_and_vectors import SimilarVectors, SimilarWords

#: The built-in sources, with the argument that switches each on (`None`: always on).
BUILT_IN: dict[type[CandidateSource], str | None] = {
    Basics: None,
    Trend: 'trend',
    Series: 'series',
    Repeats: None,
    Groups: 'groups',
    Ratings: 'ratings',
    Kinds: 'kinds',
    NewInGroup: 'new_items',
    SimilarWords: 'words',
    SimilarVectors: 'vectors',
    CoOccurrence: 'votes',
}

#: Every sampler begins with these, as zeros if their source is off, so that a trained
#: head fits whatever the switches are. Those of further sources follow.
FIRST_FEATURES = (
    *(*SUM_FEATURES, 'warm', *TOTAL_FEATURES, 'history_length'),
    *(*Trend.features, *Series.features, *Groups.features, *Repeats.features),
)
FIRST_KINDS = (
    *('padding', *Series.kinds, *CoOccurrence.kinds, *Repeats.kinds, *Groups.kinds),
)


def default_switches(store: EventStore) -> dict[str, bool]:
    """The switches that are on by default only if the graph has the data for them."""
    words, vectors = WORD in store.content, VECTOR in store.content
    content = {'words': words, 'vectors': vectors, 'new_items': words or vectors}
    return content | {
        'ratings': LIKING in store.columns,
        'kinds': KIND in store.columns,
    }


def choose_sources(
    switches: Mapping[str, bool | None],
    max_users: int,
    given: Iterable[CandidateSource] = (),
) -> tuple[CandidateSource, ...]:
    """The built-in sources that are on, and the given ones, in the order of `turn`.

    A given instance of a built-in class replaces the default one.
    """
    sources = {kind.name: kind() for kind in BUILT_IN}
    for source in given:
        if not isinstance(source, CandidateSource) or not hasattr(source, 'name'):
            raise TypeError(f'Expected a CandidateSource with a name, got {source!r}')
        if not (source.turn < CoOccurrence.turn or type(source) in BUILT_IN):
            raise ValueError(
                f"The 'turn' of {source.name!r} must be below {CoOccurrence.turn}, "
                f'where co-occurrence fills all remaining places'
            )
        sources[source.name] = source
    chosen = []
    for source in sources.values():
        if isinstance(source, CoOccurrence):
            source = replace(source, max_users=max_users)
        switch = BUILT_IN.get(type(source))
        if switch is None or switches[switch]:
            chosen.append(source)
    return tuple(sorted(chosen, key=lambda source: source.turn))


def layout_of(sources: Sequence[CandidateSource]) -> Layout:
    """Numbers the features and the kinds of some sources."""
    numbered = []
    for field, first in (('features', FIRST_FEATURES), ('kinds', FIRST_KINDS)):
        names = [name for source in sources for name in getattr(source, field)]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f'Two sources have {twice!r} among their {field}')
        in_order = dict.fromkeys([*first, *names])
        numbered.append({name: number for number, name in enumerate(in_order)})
    return Layout(*numbered)
