"""An idiomatic Quix Streams application: a stateful function, with its changelog."""

import tempfile
import uuid

from plain_fborda import BROKERS, TOPIC, Meter, learn
from quixstreams import Application

app = Application(
    broker_address=BROKERS,
    consumer_group=f"peer-{uuid.uuid4().hex}",
    auto_offset_reset="earliest",
    state_dir=tempfile.mkdtemp(dir="."),
    loglevel="ERROR",
)
meter = Meter()


def keep_scores(ballot, state):
    state.set("scores", learn(state.get("scores", {}), ballot["ranking"]))
    meter.add(1)


app.dataframe(app.topic(TOPIC)).update(keep_scores, stateful=True)
app.run()
