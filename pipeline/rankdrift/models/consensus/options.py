"""The options of a consensus: as a user gives them, and as the code goes by them."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple, Self, get_args

from msgspec import Struct
from msgspec.structs import astuple

from rankdrift.model_names import ModelChoice
from rankdrift.models.consensus.stats.activity import Inactivity, inactivity_rule
from rankdrift.models.consensus.stats.evidence import AUTO
from rankdrift.models.forgetting import Forgetting

MAX_ITEMS = 1_000_000
WINDOW_BALLOTS = 500_000  # half of a default journal, which must hold a window as well


class ConsensusOptions(Struct, frozen=True, gc=False):
    """The arguments of `ConsensusRanker`, which says what they mean. Snapshots hold them."""

    forgetting: str | float = "auto"
    model: ModelChoice = "auto"
    alerts: bool = True
    max_items: int = MAX_ITEMS
    inactive_after: str = "auto"
    min_ballots: int | str = "auto"
    window_ballots: int = WINDOW_BALLOTS
    """The most ballots that a refit reads, unless the items need more. The journal sets it."""


class Rules(NamedTuple):
    """Options that have been checked, with their texts parsed."""

    options: ConsensusOptions
    forgetting: Forgetting
    inactivity: Inactivity
    min_ballots: int

    @classmethod
    def of(cls, options: ConsensusOptions) -> "Rules":
        """Raises ValueError, which names the option at fault. Streams share the result."""
        values = astuple(options)
        if {*map(type, values)} <= {str, int, float, bool}:
            return _shared_rules(*values)
        return cls.checked(options)

    @classmethod
    def checked(cls, options: ConsensusOptions) -> Self:
        if options.model not in get_args(ModelChoice):
            *others, last = get_args(ModelChoice)
            raise ValueError(f"model must be {', '.join(others)} or {last}, not {options.model!r}")
        most: object = options.max_items
        if not isinstance(most, Real) or most < 2:
            raise ValueError(f"max_items must be at least 2, not {most!r}")
        fewest = _min_ballots(options.min_ballots)
        forgetting = Forgetting.parse(options.forgetting)
        inactivity = inactivity_rule(options.inactive_after, forgetting)
        # One spelling of each value, so that equal states are stored as equal bytes.
        plain = ConsensusOptions(
            forgetting.rho or options.forgetting,
            options.model,
            bool(options.alerts),
            int(min(options.max_items, 2**31)),
            options.inactive_after,
            "auto" if fewest == AUTO else fewest,
            options.window_ballots,
        )
        return cls(plain, forgetting, inactivity, fewest)


@lru_cache(256, typed=True)
def _shared_rules(*values: Any) -> Rules:
    return Rules.checked(ConsensusOptions(*values))


def _min_ballots(value: object) -> int:
    if value == "auto":
        return AUTO
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise ValueError(f"min_ballots must be auto or a whole number, not {value!r}")
    return min(int(value), 2**62)
