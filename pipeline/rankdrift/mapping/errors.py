"""Why a record cannot become a ballot."""

from rankdrift.messages.rejections import Reason


class BadRowError(Exception):
    """A record that cannot become a ballot. `column` is the one at fault, if that is known.

    Only `detail` may quote the record. `str(error)` includes it, and is for the owner of the
    record. `without_values` holds just `cause` and `advice`, and is safe to publish.
    """

    def __init__(
        self,
        cause: str,
        detail: str = "",
        column: int | None = None,
        reason: Reason = Reason.BAD_FIELD,
        *,
        advice: str = "",
    ) -> None:
        advice = f" ({advice})" if advice else ""
        super().__init__((f"{cause}: {detail}" if detail else cause) + advice)
        self.without_values = cause + advice
        self.cause, self.column, self.reason = cause, column, reason


def quoted(text: str) -> str:
    """Users' text inside a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
