"""`rankdrift worker`, but kills itself at the checkpoint stage that its first argument names.

With `stalled:rewind` it lives on, but no rewind gets past its first step, so a test can act in one.
"""

import os
import signal
import sys
import time

from rankdrift.cli.main import main
from rankdrift.engine.ballots import BallotStream
from rankdrift.kafka.worker.checkpoint import Checkpoint

WRITES = ["write_streams", "write_manifests", "delete_old_versions"]
STAGES = [
    *(f"before:{step}" for step in ["flush_outputs", "commit_offsets", *WRITES]),
    *(f"during:{step}" for step in WRITES),
]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def arm(when, step):
    original, calls = getattr(Checkpoint, step), []

    async def armed(checkpoint):
        if checkpoint._changed:
            calls.append(step)
        if len(calls) < 2:  # The first one completes, so that there is a version to supersede.
            return await original(checkpoint)
        if when == "before":
            die()
        publisher = checkpoint._publisher
        send = publisher.send

        def send_one_and_die(*arguments):
            send(*arguments)
            publisher.flush()
            die()

        publisher.send = send_one_and_die
        return await original(checkpoint)

    setattr(Checkpoint, step, armed)


def stall_rewinds():
    original = BallotStream.catch_up

    def first_step_only(stream, most_words):
        original(stream, most_words)
        BallotStream.catch_up = lambda *_: time.sleep(0.01)

    BallotStream.catch_up = first_step_only


if __name__ == "__main__":
    if (stage := sys.argv.pop(1)) == "stalled:rewind":
        stall_rewinds()
    else:
        arm(*stage.split(":"))
    main()
