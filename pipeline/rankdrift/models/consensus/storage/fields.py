"""The fields of a consensus's snapshot. A new one needs a default, for the older snapshots."""

from msgspec import Struct, field

from rankdrift.model_names import ModelName
from rankdrift.models.clock import Clock
from rankdrift.models.consensus.drift.alert_log import AlertLog
from rankdrift.models.consensus.options import ConsensusOptions
from rankdrift.models.runs import Ballot
from rankdrift.models.storage import PackedArray


class ConsensusSnapshot(Struct, kw_only=True, gc=False):
    """`arrays` are those of `State.named_arrays` that are not empty. The rest is as in `State`."""

    format: int
    options: ConsensusOptions
    model: ModelName
    ids: list[str]
    arrays: dict[str, PackedArray]
    alerts: AlertLog = field(default_factory=AlertLog)
    ts: int | None = None
    clock: Clock | None = None
    held: list[Ballot] = []
    covariates: list[str] = field(default_factory=lambda: ["home"])
