"""The records that kernels work on. They are stored as they are, so a change is a new format."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = Any
Records = NDArray[Any]
Floats = NDArray[np.float64]
Rows = NDArray[np.int64]
Tests = NDArray[np.int32]
Bytes = Any  # kernels read bytes as arrays

EXPERTS = 10
WATCHED = 30
OPPONENTS = 8
NO_ROW = -1

_PER_EXPERT = ("<f8", (EXPERTS,))

HEAD = np.dtype(
    [
        ("events", "<i8"),
        ("live", "<i8"),
        ("alerts", "?"),
        ("timed", "?"),
        ("watching", "<i2"),
        ("sweep", "<i4"),  # the next row that a top-k ballot charges under the pairwise model
        ("age", "<f8"),  # what decay runs on: ballots, or half-lives if timed
        ("overdue", "<f8"),  # half-lives that FBorda's sums have yet to decay by
        ("usual_weight", "<f8"),
        # The tuner
        ("rho", *_PER_EXPERT),
        ("trust", *_PER_EXPERT),
        ("weight", *_PER_EXPERT),
        ("weight_squares", *_PER_EXPERT),
        # FBorda, over the ballots that gave points
        ("point_ballots", "<i8"),
        ("middle_points", "<f8"),
        ("point_weight", *_PER_EXPERT),
        ("complete_weight", *_PER_EXPERT),
        # The kinds of ballot seen
        ("regulars", "<i8"),
        ("recent_ballots", "<f8"),
        ("recent_subsets", "<f8"),
        ("recent_complete", "<f8"),
        ("top_k_weight", "<f8"),
        # The spread
        ("spread_items", "<i8"),
        ("spread_sum", "<f8"),
        ("spread_weight", "<f8"),
        # Total, scored and recent, as in Tally
        ("error", "<f8", (3,)),
        ("truth_error", "<f8", (3,)),
        ("watched", "<i4", (WATCHED,)),
    ],
    align=True,
)

ITEM = np.dtype(
    [
        ("listed", "<i8"),
        ("first_event", "<i8"),
        ("last_event", "<i8"),
        ("age", "<f8"),  # the head's, when this item's sums last decayed
        ("heat", "<f8"),
        ("charted", "<i4"),  # top-k ballots that listed it while watched, since the last alarm
        ("slot", "<i4"),
    ],
    align=True,
)

LINKS = np.dtype(
    [
        ("league", "<i8"),
        ("top_k_weight", "<f8"),  # the head's, when this item last met the cut
        ("met", "<i8", (OPPONENTS,)),  # 0 marks a free place
        ("opponent", "<i8", (OPPONENTS,)),
    ],
    align=True,
)
