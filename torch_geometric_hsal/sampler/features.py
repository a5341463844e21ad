"""The columns of `Candidates.features`. Each is log(1 + x) of some x from 0 up."""

from ..data.schema import NUM_FEATURES, WARM

#: The first 24 are eight vote sums each for the last event, two before, and the rest.
BAND_OF_RANK = (0, 1, 1, 2, 2, 2, 2, 2, 2, 2)

(
    VOTE_TOTAL,
    VOTE_SHARE,  # Of the best candidate's total.
    VOTE_BALLOTS,
    TAKERS,  # Of the user's last item.
    HISTORY_LENGTH,
    TREND_SHORT,
    TREND_LONG,
    TREND_ALL,
    NEXT,
    NEXT_BUT_ONE,
    EARLIER,
    SERIES_IS_LAST,
    SERIES_RECENCY,
    SERIES_COUNT,
    SERIES_STAY_RATE,
    JUST_LATER,  # Than the volume last taken, as are the next two.
    JUST_EARLIER,
    SAME_DIRECTION,
    UNBEGUN_FIRST,
    UNBEGUN_LATER,
    GROUP_IS_LAST,
    GROUP_RECENCY,
    GROUP_COUNT,
    GROUP_STAY_RATE,
    REPEAT_COUNT,
    REPEAT_RECENCY,
    REPEAT_SHARE,
) = range(WARM + 1, NUM_FEATURES)

#: The x of a feature that says yes.
YES = 4.0
