"""Why a record cannot become a ballot."""

from rankdrift.messages.rejections import Reason


class BadRowError(Exception):
    """Rows with one `cause` are summed up together. `column` is the one at fault, if known."""

    def __init__(
        self,
        cause: str,
        detail: str = "",
        column: int | None = None,
        reason: Reason = Reason.BAD_FIELD,
    ) -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.cause, self.column, self.reason = cause, column, reason


def quoted(text: str) -> str:
    """Users' text inside a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
