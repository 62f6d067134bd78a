"""A source's own events in a request's body, mapped as `ingest` maps those on its topic."""

import dataclasses

import msgspec
from msgspec import Raw

from rankdrift.codecs import checks
from rankdrift.kafka.fetching.unpacking import Fetched
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.messages.inputs import BallotMessage
from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.settings.load import Settings
from rankdrift.web.api.replies import RefusalError

_objects = msgspec.json.Decoder(dict[str, Raw])


class EventSources:
    """The settings' sources of ballots. A body is JSON, whatever a source's topic holds."""

    def __init__(self, settings: Settings) -> None:
        sources = {
            name: msgspec.structs.replace(source, format="json")
            for name, source in settings.sources.items()
            if not source.features
        }
        settings = dataclasses.replace(settings, sources=sources)
        self._translators = {name: Translator(name, settings) for name in sources}

    def of(self, stream: str, chosen: str | None) -> list[Translator]:
        """The source of this name, or else those that list this stream. One may be `chosen`."""
        feeding = {
            name: translator
            for name, translator in self._translators.items()
            if stream == name or stream in (translator.source.streams or ())
        }
        if chosen is not None and chosen not in feeding:
            detail = "`source`: the server's settings have no such source for this stream."
            raise RefusalError(422, "bad_parameter", detail)
        name = stream if chosen is None else chosen
        return [feeding[name]] if name in feeding else [*feeding.values()]


def is_event(value: bytes, sources: list[Translator]) -> bool:
    """An object with `ranking` is a ballot, unless a source maps that and another of its fields."""
    if not sources:
        return False
    try:
        fields = checks.message(_objects, value).keys()
    except BadRecordError:
        return True  # A source's decoder allows more, such as NaN, or else names the fault.
    if "ranking" not in fields:
        return True
    foreign = fields - {*BallotMessage.__struct_encode_fields__}
    mapped = ({name.partition(".")[0] for name in source.mapping.names} for source in sources)
    return any("ranking" in names and foreign & names for names in mapped)


def translate(value: bytes, sources: list[Translator]) -> list[tuple[bytes, bytes]]:
    """The key and value of each record that an event becomes. Raises `BadRecordError`."""
    if len(sources) > 1:
        names = ", ".join(source.name for source in sources)
        detail = f"Several sources feed this stream. Name one of {names} with `?source=`."
        raise BadRecordError(Reason.BAD_FIELD, detail)
    result = sources[0].translate(0, Fetched(0, None, None, value, []))
    if result.rejected:
        raise BadRecordError(Reason(result.rejected.reason), result.rejected.detail)
    return result.messages
