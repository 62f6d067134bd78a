"""Intervals on the leaders' scores, and the ranks that those allow."""

import math
from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.compiling import routine
from rankdrift.models.consensus.ledger import Ledger, integers, reals
from rankdrift.models.consensus.model import Floats, Rows
from rankdrift.models.runs import Records

Z = 1.96

LINE = np.dtype(
    [
        *reals("lower", "upper"),
        *integers("best_rank", "worst_rank", "ballots", "last_ts"),
        *reals("confidence"),  # over the next
    ]
)


class Table(NamedTuple):
    """Every active item's row, score and standard error, and a LINE for each of `leaders`.

    Those are indices into the first three, best first. No interval reaches below `floor`.
    """

    rows: Rows
    scores: Floats
    errors: Floats
    leaders: Rows
    lines: Records
    floor: float

    @classmethod
    def of(cls, rows: Rows, scores: Floats, leaders: list[int], *, relative: bool) -> Self:
        lines, floor = np.zeros(len(leaders), LINE), -math.inf if relative else 0.0
        return cls(rows, scores, np.empty(len(rows)), np.array(leaders, np.int64), lines, floor)


@routine
def fill(ledger: Ledger, table: Table) -> None:
    """A rank's bound is one more than the others expected above the score's bound."""
    for position, line in enumerate(table.lines):
        own = table.leaders[position]
        score, margin = table.scores[own], Z * table.errors[own]
        line.lower, line.upper = max(score - margin, min(table.floor, score)), score + margin
        above_upper = above_lower = 0.0
        for other in range(len(table.rows)):
            if other != own:
                lead, unit = table.scores[other] - score, 1 / table.errors[other]
                above_upper += _normal_below((lead - margin) * unit)
                above_lower += _normal_below((lead + margin) * unit)
        line.best_rank = min(int(1.5 + above_upper), position + 1)
        line.worst_rank = max(int(1.5 + above_lower), position + 1)
        item = ledger.items[table.rows[own]]
        line.ballots, line.last_ts = item.listed, item.last_ts


@routine
def _normal_below(z: float) -> float:
    """Φ, within 0.01, at a tenth of the cost."""
    x = min(max(z / 3, -1.0), 1.0)
    square = x * x
    return 0.5 + x * (315 - square * (420 - square * (378 - square * (180 - square * 35)))) / 256
