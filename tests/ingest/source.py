"""A user's own topic beside a test's pipeline, and the settings file that maps it."""

import json
from collections import Counter

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from rankdrift.kafka.clients import new_consumer
from support.processes import wait_until

ARENA = {
    "pair": ["model_a", "model_b"],
    "winner": "winner",
    "time": "tstamp",
    "id": "battle_id",
    "voter": "judge",
    "streams": ["arena", "arena-{language}"],
}


def final_consensus(messages):
    keys = "ranking", "scores", "events", "standings"
    return {m["stream"]: [m[key] for key in keys] for m in messages if m["type"] == "consensus"}


class SourceTopic:
    def __init__(self, pipeline, folder, partitions=6):
        self.pipeline, self.partitions = pipeline, partitions
        self.topic, self.config = pipeline.name("votes"), folder / "rankdrift.toml"
        pipeline.admin.create_topics([NewTopic(self.topic, partitions)])[self.topic].result()
        places = [TopicPartition(self.topic, number) for number in range(partitions)]
        wait_until(lambda: pipeline.ends(places), "the source's leaders")
        self._producer = pipeline.producer()
        self.map()

    def map(self, table=ARENA, settings=None, **changes):
        """A key set to None is left out."""

        def lines(values):
            return [f"{k} = {json.dumps(v)}" for k, v in values.items() if v is not None]

        keys = lines({"topic": self.topic} | table | changes)
        self.config.write_text("\n".join([*lines(settings or {}), "[sources.arena]", *keys]))

    def send(self, events, **options):
        self.pipeline.send("votes", ((None, event) for event in events), self._producer, **options)

    def spread(self, events):
        events = list(events)
        for number in range(self.partitions):
            self.send(events[number :: self.partitions], partition=number)

    def start(self, *arguments, **settings):
        return self.pipeline.start("ingest", "--config", self.config, *arguments, **settings)

    def run(self, *arguments, **options):
        return self.pipeline.run("ingest", "--config", self.config, *arguments, **options)

    def drain(self, ingest):
        places = self.pipeline.partitions("votes")
        group = new_consumer(self.pipeline.connection, "ingest-arena")

        def copied():
            ends = self.pipeline.ends(places)
            return ends and ends == [max(p.offset, 0) for p in group.committed(places, 30)]

        try:
            ingest.wait_for(copied, "the last commit", 150)
        finally:
            group.close()

    def copy(self, *arguments, **settings):
        """Run until all is copied. Returns the process."""
        ingest = self.start(*arguments, **settings)
        self.drain(ingest)
        assert ingest.stop() == 0
        return ingest

    def ballots(self, stream="arena", topic="rankings"):
        records = self.pipeline.read(topic)
        return [json.loads(r.value()) for r in records if r.key() == stream.encode()]

    def audit(self):
        """Each committed event is in both of its streams once, or was rejected once."""
        expected, bad = Counter(), Counter()
        for record in self.pipeline.read("votes"):
            event = json.loads(record.value())
            if event["winner"] == "nobody":
                bad[record.partition(), record.offset()] += 1
            else:
                for stream in "arena", f"arena-{event['language']}":
                    expected[stream, event["battle_id"]] += 1
        copies = self.pipeline.read("rankings")
        assert Counter((r.key().decode(), json.loads(r.value())["id"]) for r in copies) == expected
        rejected = self.pipeline.messages("rejected")
        assert Counter((message["partition"], message["offset"]) for message in rejected) == bad
        assert expected and bad
