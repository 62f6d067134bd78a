"""A topic that is recreated, repartitioned or compacted under a running worker must stop it too."""

import asyncio

from confluent_kafka.admin import AdminClient

from rankdrift.errors import BrokerAwayError, RankdriftError
from rankdrift.kafka.topic_configs import check_policies
from rankdrift.kafka.topics import (
    INPUTS,
    Topic,
    changelog,
    check_topics,
    grow_advice,
    lost_records_advice,
)
from rankdrift.settings.connection import Connection

CHECK_SECONDS = 5.0
WATCHED = [*INPUTS, *map(changelog, INPUTS)]


async def watch_topics(connection: Connection, admin: AdminClient, known: dict[str, Topic]) -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        try:
            now = await asyncio.to_thread(check_topics, connection, admin)
        except BrokerAwayError:
            continue
        await asyncio.to_thread(check_policies, connection, admin, WATCHED)
        for kind in INPUTS:
            for short in (kind, changelog(kind)):
                name, count = now[short].name, now[short].partitions
                if not now[short].may_be(known[short].id):
                    raise RankdriftError(f"{name} was created again. {lost_records_advice(kind)}")
                if count != known[short].partitions:
                    raise RankdriftError(f"{name} was given more partitions: {grow_advice(count)}")
