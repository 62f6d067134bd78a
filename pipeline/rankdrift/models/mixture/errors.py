"""Why a mixture cannot be fitted."""

from rankdrift.errors import UsageError


class MixtureError(UsageError, ValueError):
    """These ballots and options admit no fit. The message names the cause."""


class TooFewBallotsError(MixtureError):
    """More ballots would help."""
