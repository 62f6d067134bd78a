"""How a file's order and a replay's settings bear on each other."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rankdrift.files import EventFile, FileOptions
from rankdrift.models.forgetting import Forgetting
from rankdrift.settings.load import Settings, load_settings

_UNORDERED = {"forgetting": 1, "alerts": False, "inactive_after": "never"}


def taken_in_order(options: FileOptions) -> FileOptions:
    """For a flag that favours later rows, which says as much as `--in-order` does."""
    return replace(options, in_order=not (options.unordered or options.sort_by_time))


def forgets(forgetting: str | float | None) -> bool:
    """Whether a flag asks for forgetting. A bad value is left for the settings to refuse."""
    try:
        return forgetting is not None and Forgetting.parse(forgetting).rho != 1
    except ValueError:
        return False


def replay_settings(
    events: EventFile,
    config: Path | None,
    warn: Callable[[str], None],
    *,
    history: bool,
    **flags: Any,
) -> Settings:
    """Rows without an order all count alike, unless the user's own settings say otherwise.

    If they are games, they need the pairwise model, and have no first rows to learn that from.
    """
    defaults: dict[str, object] = {} if history else {"history_every": "never"}
    if not events.ordered:
        defaults |= _UNORDERED | ({"model": "pairwise"} if events.games else {})
    settings = load_settings(config, defaults=defaults, **flags)
    if not events.ordered and any(
        forgets(stream.forgetting) or stream.alerts or stream.inactive_after != "never"
        for stream in settings.streams.all
    ):
        warn(
            "your own settings apply, so forgetting, alerts or inactivity follow an order that "
            "means nothing"
        )
    return settings
