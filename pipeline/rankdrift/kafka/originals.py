"""Reads a rejected record back from its topic, with the caller's own access to that topic."""

from contextlib import suppress

from confluent_kafka import KafkaException, TopicCollection

from rankdrift.errors import RankdriftError
from rankdrift.kafka.clients import connect
from rankdrift.kafka.fetching.cursors import Cursor
from rankdrift.kafka.fetching.reader import Reader
from rankdrift.kafka.ingest.translation import Translator
from rankdrift.kafka.topics import Topic
from rankdrift.messages.outputs import Rejected
from rankdrift.messages.rejections import BadRecordError
from rankdrift.settings.load import Settings


class Originals:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.connection.connect_timeout
        self._translators = {
            name: Translator(name, settings)
            for name, source in settings.sources.items()
            if source.format == "registry"
        }
        self._admin = connect(settings.connection)
        self._reader = Reader(settings)

    def text(self, rejected: Rejected, source_header: bytes | None) -> str | None:
        """The record's value. Avro and Protobuf are decoded if the settings hold their source.

        Raises `RankdriftError` if the record cannot be read.
        """
        self._check_topic(rejected, source_header)
        place, offset = (rejected.topic, rejected.partition), rejected.offset
        first, end = self._reader.spans([place])[place]
        held = first <= offset < end
        record = next(self._reader.read(place, Cursor(offset), offset + 1), None) if held else None
        if record is None:
            raise RankdriftError(f"{rejected.topic} no longer holds the record")
        if translator := self._translators.get(rejected.source or ""):
            with suppress(BadRecordError):
                return repr(translator.event(record))  # type: ignore[arg-type]
        return None if record.value is None else record.value.decode(errors="backslashreplace")

    def close(self) -> None:
        self._reader.close()

    def _check_topic(self, rejected: Rejected, source_header: bytes | None) -> None:
        """A topic that was created again holds other records at the same offsets."""
        name = rejected.topic
        answers = self._admin.describe_topics(
            TopicCollection([name]), request_timeout=self._timeout
        )
        try:
            found = answers[name].result()
        except KafkaException as error:
            raise RankdriftError(f"cannot read {name}: {error.args[0].str()}") from None
        topic = Topic(name, len(found.partitions), str(found.topic_id))
        # Ingest adds a slash and its group to the id. An id can hold slashes too.
        header = (source_header or b"").decode(errors="replace")
        if header and not topic.may_be(header.rpartition("/")[0] if rejected.source else header):
            raise RankdriftError(f"{name} was deleted and created again since")
