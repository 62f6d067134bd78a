"""A topic that is recreated or repartitioned under a running worker must stop it too."""

import asyncio

from confluent_kafka.admin import AdminClient

from rankdrift.errors import RankdriftError
from rankdrift.kafka.topics import (
    INPUTS,
    REQUIRED,
    BrokerAwayError,
    Topic,
    changelog,
    check_topics,
    reset_advice,
)
from rankdrift.settings.connection import Connection

CHECK_SECONDS = 5.0


async def watch_topics(connection: Connection, admin: AdminClient, known: dict[str, Topic]) -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        try:
            now = await asyncio.to_thread(check_topics, connection, admin, REQUIRED)
        except BrokerAwayError:
            continue
        for kind in INPUTS:
            for short in (kind, changelog(kind)):
                if now[short] != known[short]:
                    raise RankdriftError(
                        f"{now[short].name} was created again or given more partitions. "
                        + reset_advice(kind)
                    )
