"""The consensus of a stream of ballots, and alerts when it changes."""

from rankdrift.models.consensus.ranker import ConsensusRanker
from rankdrift.models.consensus.results import Change, Summary

__all__ = ["Change", "ConsensusRanker", "Summary"]
