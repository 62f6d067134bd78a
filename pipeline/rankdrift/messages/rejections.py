"""Why a record is refused. The codes are a contract: add to them, never rename one."""

from enum import StrEnum


class Reason(StrEnum):
    NO_KEY = "no_key"
    BAD_KEY = "bad_key"
    NULL_VALUE = "null_value"
    NOT_UTF8 = "not_utf8"
    NOT_JSON = "not_json"
    TOO_DEEP = "too_deep"
    BAD_FIELD = "bad_field"
    BAD_TIME = "bad_time"
    NO_TIME = "no_time"
    BAD_WEIGHT = "bad_weight"
    BAD_FEATURE = "bad_feature"
    EMPTY_RANKING = "empty_ranking"
    REPEATED_ITEM = "repeated_item"
    ID_TOO_LONG = "id_too_long"
    TOO_MANY_ITEMS = "too_many_items"
    TOO_MANY_LABELS = "too_many_labels"
    TOO_MANY_FEATURES = "too_many_features"
    TOO_MANY_STREAMS = "too_many_streams"
    FEATURE_COUNT_CHANGED = "feature_count_changed"
    UNKNOWN_QUERY = "unknown_query"
    BAD_SCHEMA = "bad_schema"
    TOO_LARGE = "too_large"
    STATE_FULL = "state_full"
    BAD_CHANGE = "bad_change"
    ID_CONFLICT = "id_conflict"
    UNKNOWN_BALLOT = "unknown_ballot"
    TOO_MANY_COVARIATES = "too_many_covariates"


class BadRecordError(ValueError):
    """A record cannot be used. It is raised before any state changes.

    `detail` is published and logged, so the only values that it may quote are item ids. `field`
    is the message's field at fault, if there is one.
    """

    def __init__(self, reason: Reason, detail: str, field: str | None = None) -> None:
        super().__init__(reason, detail, field)
        self.reason = reason
        self.detail = detail
        self.field = field

    def __str__(self) -> str:
        return self.detail
