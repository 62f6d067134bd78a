"""Consensus, predictions and drift alerts from streams of rankings.

The names below are the public library. The modules behind them may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rankdrift.errors import RankdriftError
    from rankdrift.kafka.subscriber import Subscriber
    from rankdrift.library import leaderboard, read_events
    from rankdrift.messages.outputs import (
        Checked,
        Consensus,
        Corrected,
        Drift,
        Expired,
        History,
        ItemHistory,
        Mixture,
        Prediction,
        Rejected,
        Standings,
    )
    from rankdrift.models.consensus import Change, ConsensusRanker, Correction, Summary
    from rankdrift.models.kendall import kendall_distance
    from rankdrift.models.kfc import KFC, Forecast
    from rankdrift.models.mallows import Mallows
    from rankdrift.models.mixture import Bounds, Camp, MixtureError, MixtureFit, Prior, fit_mixture
    from rankdrift.models.rankings import ranking_from_ranks

    __version__: str

__all__ = [
    "KFC",
    "Bounds",
    "Camp",
    "Change",
    "Checked",
    "Consensus",
    "ConsensusRanker",
    "Corrected",
    "Correction",
    "Drift",
    "Expired",
    "Forecast",
    "History",
    "ItemHistory",
    "Mallows",
    "Mixture",
    "MixtureError",
    "MixtureFit",
    "Prediction",
    "Prior",
    "RankdriftError",
    "Rejected",
    "Standings",
    "Subscriber",
    "Summary",
    "fit_mixture",
    "kendall_distance",
    "leaderboard",
    "ranking_from_ranks",
    "read_events",
]

# Imported on first use, so that a subscriber does not wait for numba.
_MODULES = {
    "errors": ["RankdriftError"],
    "kafka.subscriber": ["Subscriber"],
    "messages.outputs": [
        "Checked",
        "Consensus",
        "Corrected",
        "Drift",
        "Expired",
        "History",
        "ItemHistory",
        "Mixture",
        "Prediction",
        "Rejected",
        "Standings",
    ],
    "models.consensus": ["Change", "ConsensusRanker", "Correction", "Summary"],
    "models.kendall": ["kendall_distance"],
    "models.kfc": ["KFC", "Forecast"],
    "models.rankings": ["ranking_from_ranks"],
    "library": ["leaderboard", "read_events"],
    "models.mallows": ["Mallows"],
    "models.mixture": ["Bounds", "Camp", "MixtureError", "MixtureFit", "Prior", "fit_mixture"],
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"rankdrift.{module}"), name)
        raise AttributeError(f"module 'rankdrift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
