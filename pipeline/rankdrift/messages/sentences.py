"""What a correction did, in words for people."""

from rankdrift.messages.outputs import Corrected

_ALREADY = {
    "retract": "the ballot had been retracted already",
    "replace": "the ballot had been replaced by this one already",
    "ban": "the voter was banned already",
    "unban": "the voter was not banned",
    "rename": "the item had been renamed already",
    "hide": "the item was hidden already",
    "unhide": "the item was not hidden",
}
_BEYOND_THE_JOURNAL = {
    "ban": "Any older ballots of this voter still count.",
    "unban": "Any older ballots of this voter stay as they were counted.",
    "rename": "What the two items had earned before that was merged roughly.",
}


def correction_sentence(corrected: Corrected) -> str:
    """Such as "312 ballots no longer count." It quotes items, so escape it for a terminal."""
    if not corrected.changed:
        return f"Nothing changed: {_ALREADY.get(corrected.change, 'this was done already')}."
    if corrected.exact:
        return _effect(corrected)
    since = f", to {corrected.since:%Y-%m-%d %H:%M:%S} UTC" if corrected.since else ""
    older = _BEYOND_THE_JOURNAL.get(corrected.change, "What was learned before that stays.")
    return f"{_effect(corrected)} That is exact as far back as the journal reaches{since}. {older}"


def _effect(corrected: Corrected) -> str:
    one, item, to = corrected.ballots == 1, corrected.item, corrected.to
    ballots = "1 ballot" if one else f"{corrected.ballots:,} ballots"
    count, were = ("counts", "was") if one else ("count", "were")
    effects = {
        "retract": f"{ballots} no longer {count}.",
        "replace": f"{ballots} {were} replaced.",
        "ban": f"{ballots} no longer {count}.",
        "unban": f"{ballots} {count} again.",
        "rename": f"{item!r} is now {'merged into ' * corrected.merged}{to!r}, in {ballots}.",
        "hide": f"{item!r} is hidden. Its ballots still count.",
        "unhide": f"{item!r} is published again.",
        "rebuild": f"{ballots} {were} learned again.",
    }
    return effects.get(corrected.change, f"{ballots} {were} corrected.")
