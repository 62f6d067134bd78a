"""All that one KFC model holds."""

from rankdrift.models.kfc.columns import Columns
from rankdrift.models.kfc.evidence import Evidence
from rankdrift.models.kfc.experts import Options, experts_for
from rankdrift.models.kfc.half_life import HalfLife
from rankdrift.models.kfc.tuning import Tuner
from rankdrift.models.kfc.voting import Memories


class KFCState:
    """`evidence` is None until the first example, which says whether features come as a list."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.experts = experts_for(options)
        self.tuner = Tuner.blank(len(self.experts.rhos))
        self.evidence: Evidence | None = None
        half_life = options.memory.half_life_ms
        self.half_life = None if half_life is None else HalfLife(half_life)

    def blank_evidence(self, list_length: int) -> Evidence:
        memories = self.experts.memories.steps.shape[1]
        return Evidence.blank(self.options, Columns.of_list(list_length), memories)

    def memories(self) -> Memories:
        """The weights of the window's examples as they are now."""
        if self.half_life is None:
            return self.experts.memories
        return self.experts.under_half_life(self.half_life.weights)
