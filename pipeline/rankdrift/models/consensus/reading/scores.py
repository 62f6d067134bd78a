"""The active items' scores, and their order."""

from typing import NamedTuple, Self

import numpy as np

from rankdrift.models.consensus.model import Floats, Rows
from rankdrift.models.consensus.options import Rules
from rankdrift.models.consensus.state import State


class ActiveScores(NamedTuple):
    """The active items' rows, and their scores as published, which are the model's less `origin`.

    `ids` are those of the whole catalogue, by row, of which `hidden` are not to be shown.
    """

    ids: list[str]
    rows: Rows
    scores: Floats
    origin: float
    hidden: int = 0

    @classmethod
    def of(cls, state: State, rules: Rules) -> Self:
        rows, scores = state.scores(rules.inactivity)
        if not (state.model.relative and len(rows)):
            return cls(state.catalogue.ids, rows, scores, 0.0)
        origin = float(scores.sum()) / len(rows)
        return cls(state.catalogue.ids, rows, scores - origin, origin)

    def without(self, rows: list[int]) -> Self:
        """The others keep their scores."""
        shown = ~np.isin(self.rows, rows)
        return self._replace(rows=self.rows[shown], scores=self.scores[shown], hidden=len(rows))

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
        indices: list[int] = ascending.tolist()[::-1]
        if len(set(scores[ascending].tolist())) < len(indices):
            keys = zip((-scores[indices]).tolist(), self.named(indices), indices, strict=True)
            indices = [index for _, _, index in sorted(keys)]
        return indices[:top]

    def named(self, indices: list[int]) -> list[str]:
        return [*map(self.ids.__getitem__, self.rows.take(indices).tolist())] if indices else []

    def ordering(self, top: int | None) -> list[str]:
        return self.named(self.leaders(top))

    def by_item(self, top: int) -> dict[str, float]:
        leaders = self.leaders(top)
        return dict(zip(self.named(leaders), self.scores[leaders].tolist(), strict=True))
