"""A costly backlog holds up no checkpoint, no other partition and no signal."""

import pytest

from support.backlogs import TIED_BALLOTS, send_tied_ballots

pytestmark = pytest.mark.faults

BALLOT = b'{"ranking": ["a", "b"]}'


def test_a_worker_stays_responsive_deep_in_one_fetch(pipeline):
    cheap = 20_000  # first, so that the slices have grown when the cost jumps
    pipeline.send("rankings", [("cheap", BALLOT)] * cheap, partition=0)
    send_tied_ballots(pipeline, partition=0)
    backlogged, other = pipeline.partitions("rankings")

    def saved():
        return pipeline.committed([backlogged]) - cheap

    def events(stream):
        counts = [m["events"] for m in pipeline.messages("consensus") if m["stream"] == stream]
        return max(counts, default=0)

    for run in (1, 2):  # the second resumes in the middle of a producer's batch
        before = max(saved(), 0)
        # These ballots fill a journal faster than checkpoints are allowed to write by default.
        worker = pipeline.start("worker", changelog_megabytes_per_second=100)
        worker.wait_for(lambda before=before: saved() > before, "a checkpoint in the backlog", 150)
        pipeline.send("rankings", [("other", BALLOT)], partition=other.partition)
        worker.wait_for(lambda run=run: events("other") == run, "the other partition's answer")
        assert worker.status("/livez") == 200
        assert worker.stop() == 0
        assert events("tied") == saved() < TIED_BALLOTS / 2
