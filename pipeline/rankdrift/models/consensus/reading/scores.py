"""The active items' scores, and their order."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.consensus.model import Floats, Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.state import State

_HIDDEN = -1
_NO_ROWS = np.zeros(0, np.int64)


class ActiveScores(NamedTuple):
    """The ranked items' rows, and their scores as published, which are the model's less `origin`.

    `ids` and `statuses` are those of the whole catalogue, by row.
    """

    ids: list[str]
    rows: Rows
    scores: Floats
    origin: float
    statuses: NDArray[np.int8]

    @classmethod
    def of(cls, state: State, rules: Rules) -> Self:
        rows, scores, statuses = state.ranked(rules)
        if not (state.model.relative and len(rows)):
            return cls(state.catalogue.ids, rows, scores, 0.0, statuses)
        origin = float(scores.sum()) / len(rows)
        return cls(state.catalogue.ids, rows, scores - origin, origin, statuses)

    def without(self, rows: list[int]) -> Self:
        """The others keep their scores."""
        shown, statuses = ~np.isin(self.rows, rows), self.statuses.copy()
        statuses[rows] = _HIDDEN
        return self._replace(rows=self.rows[shown], scores=self.scores[shown], statuses=statuses)

    def unranked(self, status: int) -> Rows:
        """The rows of the items that have this status."""
        if len(self.rows) == len(self.ids):
            return _NO_ROWS
        return np.flatnonzero(self.statuses == status)

    def leaders(self, top: int | None) -> list[int]:
        """Indices into `rows`, best first. Equal scores are ordered by id."""
        if top is not None and top < 0:
            raise ValueError(f"top must not be negative, not {top!r}")
        scores = self.scores
        if top is not None and top < len(scores) // 2:
            contenders = np.flatnonzero(scores >= np.partition(scores, -top - 1)[-top - 1])
            ascending = contenders[scores[contenders].argsort()]
        else:
            ascending = scores.argsort()
        order = ascending[::-1]
        descending = scores[order]
        if np.count_nonzero(level := descending[1:] == descending[:-1]):
            tied = np.append(level, False) | np.append(False, level)
            names = self.named(order[tied].tolist())
            by_id = order[tied][sorted(range(len(names)), key=names.__getitem__)]
            order[tied] = by_id[np.argsort(-scores[by_id], kind="stable")]
        indices: list[int] = order[:top].tolist()
        return indices

    def named(self, indices: list[int]) -> list[str]:
        return [*map(self.ids.__getitem__, self.rows.take(indices).tolist())] if indices else []

    def ordering(self, top: int | None) -> list[str]:
        return self.named(self.leaders(top))

    def by_item(self, indices: list[int]) -> dict[str, float]:
        return dict(zip(self.named(indices), self.scores[indices].tolist(), strict=True))
