"""An idiomatic Faust agent: one event at a time, into a table."""

import sys
import tempfile
import uuid

import faust
from plain_fborda import BROKERS, TOPIC, Meter, learn

app = faust.App(
    f"peer-{uuid.uuid4().hex}",
    broker=f"kafka://{BROKERS}",
    datadir=tempfile.mkdtemp(dir="."),
    web_enabled=False,
    topic_partitions=int(sys.argv[4]),
)
table = app.Table("scores", default=dict)
meter = Meter()


@app.agent(app.topic(TOPIC, key_type=str, key_serializer="raw"))
async def keep_scores(stream):
    async for key, ballot in stream.items():
        table[key] = learn(table[key], ballot["ranking"])
        meter.add(1)


faust.Worker(app, loglevel="error", redirect_stdouts=False).execute_from_commandline()
