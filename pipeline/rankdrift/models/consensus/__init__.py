"""The consensus of a stream of ballots, and alerts when it changes.

`ConsensusLearner` learns ballots and answers. `JournaledConsensus` keeps one beside a journal, so
that the past can be corrected. The engine uses those two, and `ConsensusRanker` wraps them for the
library. A `State` holds a model (`fborda` or `pairwise`), the `stats` that all models share, and
the `drift` tests. The other packages are named for what they do with it.
"""

from rankdrift.models.consensus.journal.consensus import JournaledConsensus
from rankdrift.models.consensus.learner import ConsensusLearner
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.consensus.ranker import ConsensusRanker
from rankdrift.models.consensus.results import Change, Correction, Summary

__all__ = [
    "Change",
    "ConsensusLearner",
    "ConsensusOptions",
    "ConsensusRanker",
    "Correction",
    "JournaledConsensus",
    "Summary",
]
