"""The imprecise Plackett-Luce mixture: a population's camps, and what each surely prefers."""

from rankdrift.models.mixture.errors import MixtureError
from rankdrift.models.mixture.fitting import fit_mixture
from rankdrift.models.mixture.priors import Prior
from rankdrift.models.mixture.result import Bounds, Camp, MixtureFit

__all__ = ["Bounds", "Camp", "MixtureError", "MixtureFit", "Prior", "fit_mixture"]
