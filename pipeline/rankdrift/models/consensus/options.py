"""The options of a consensus: as a user gives them, and as the code goes by them."""

from numbers import Real
from typing import NamedTuple, Self, get_args

from msgspec import Struct

from rankdrift.model_names import ModelChoice
from rankdrift.models.consensus.stats.activity import Inactivity, inactivity_rule
from rankdrift.models.forgetting import Forgetting


class ConsensusOptions(Struct, frozen=True, gc=False):
    """The arguments of `ConsensusRanker`, which says what they mean. Snapshots hold them."""

    forgetting: str | float = "auto"
    model: ModelChoice = "auto"
    alerts: bool = True
    max_items: int = 10_000
    inactive_after: str = "auto"


class Rules(NamedTuple):
    """Options that have been checked, with their texts parsed."""

    options: ConsensusOptions
    forgetting: Forgetting
    inactivity: Inactivity

    @classmethod
    def of(cls, options: ConsensusOptions) -> Self:
        """Raises ValueError, which names the option at fault."""
        if options.model not in get_args(ModelChoice):
            *others, last = get_args(ModelChoice)
            raise ValueError(f"model must be {', '.join(others)} or {last}, not {options.model!r}")
        most: object = options.max_items
        if not isinstance(most, Real) or most < 2:
            raise ValueError(f"max_items must be at least 2, not {most!r}")
        forgetting = Forgetting.parse(options.forgetting)
        inactivity = inactivity_rule(options.inactive_after, forgetting)
        # One spelling of each value, so that equal states are stored as equal bytes.
        plain = ConsensusOptions(
            forgetting.rho or options.forgetting,
            options.model,
            bool(options.alerts),
            int(min(options.max_items, 2**31)),
            options.inactive_after,
        )
        return cls(plain, forgetting, inactivity)
