"""A bare consumer loop: batches, and a fast JSON parser."""

from collections import defaultdict
from uuid import uuid4

import msgspec
from confluent_kafka import Consumer
from plain_fborda import BROKERS, TOPIC, Meter


def run(learn):
    consumer = Consumer(
        {
            "bootstrap.servers": BROKERS,
            "group.id": f"{TOPIC}.loop.{uuid4()}",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
        }
    )
    consumer.subscribe([TOPIC])
    streams, meter, decode = defaultdict(dict), Meter(), msgspec.json.Decoder().decode
    while True:
        records = consumer.consume(5000, 0.1)
        for record in records:
            learn(streams[record.key()], decode(record.value())["ranking"])
        meter.add(len(records))
