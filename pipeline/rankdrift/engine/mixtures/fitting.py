"""From a window to a `mixture` message, for the refit worker and for files alike."""

from dataclasses import dataclass
from datetime import datetime

from rankdrift.engine.mixtures.windows import Window
from rankdrift.errors import UsageError
from rankdrift.messages.outputs import CampGain, Component, Interval, Mixture
from rankdrift.models.mixture import Bounds, Camp, MixtureError, MixtureFit, Prior
from rankdrift.models.mixture.fitting import FitOptions, fit_ballots
from rankdrift.settings.load import PerStream
from rankdrift.settings.mixture import MixtureSettings


@dataclass(frozen=True)
class Fitted:
    message: Mixture
    held_out_log_likelihood: float | None
    fit: MixtureFit | None = None


def check_settings(settings: PerStream[MixtureSettings]) -> None:
    """Refuse priors that no ballots could be fitted under, before any are read."""
    tables = [(f" of [streams.{pattern!r}]", table) for pattern, table in settings.overrides]
    for where, table in [("", settings.default), *tables]:
        try:
            _options(table)
        except MixtureError as error:
            raise UsageError(f"bad settings{where}: {error}") from None


def fit_window(
    window: Window, fitted_at: datetime, previous: Mixture | None = None, first_new_id: int = 1
) -> Fitted:
    """Raises `MixtureError` where the ballots admit no fit."""
    camps = camps_of(previous) if previous else []
    fit = fit_ballots(window.selection.ballots, _options(window.settings), camps, first_new_id)
    message = Mixture(
        stream=window.stream,
        topic=window.topic,
        partition=window.partition,
        offset=window.offset,
        rankings=fit.rankings,
        fitted_at=fitted_at,
        method=fit.method,
        converged=fit.converged,
        vacuous=fit.vacuous,
        log_likelihood=fit.log_likelihood,
        components=[_component(camp) for camp in fit.components],
        notes=list(fit.notes),
        voters=fit.voters,
        evidence=[CampGain(*gain) for gain in fit.evidence],
    )
    if window.short:
        message.notes.append(
            f"Only the stream's last {window.held:,} ballots could be fitted, as its journal "
            "holds no earlier ones."
        )
    return Fitted(message, fit.held_out_log_likelihood, fit)


def camps_of(message: Mixture) -> list[Camp]:
    return [
        Camp(
            component.id,
            _bounds(component.weight),
            {item: _bounds(strength) for item, strength in component.strengths.items()},
            component.preferred,
        )
        for component in message.components
    ]


def _bounds(interval: Interval) -> Bounds:
    return Bounds(interval.estimate, interval.lower, interval.upper)


def _component(camp: Camp) -> Component:
    strengths = {item: Interval(*bounds) for item, bounds in camp.strengths.items()}
    return Component(camp.id, Interval(*camp.weight), strengths, camp.ranking, camp.preferred)


def _options(settings: MixtureSettings) -> FitOptions:
    return FitOptions(
        components=settings.components,
        max_components=settings.max_components,
        method=settings.method,
        prior=Prior(
            shape=(settings.prior_shape_min, settings.prior_shape_max),
            item_shapes=settings.prior_item_shapes,
            alpha=settings.prior_alpha,
            concentration=settings.prior_concentration,
        ),
        confidence=settings.mixture_confidence,
        simultaneous=settings.mixture_simultaneous,
        dominance=settings.dominance,
        max_items=settings.mixture_items,
        held_out=True,
    )
