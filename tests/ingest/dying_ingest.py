"""`rankdrift ingest`, but sends itself a signal at a stage of its third transaction.

The first argument is the signal's name (or `hang`), a colon and the stage.
"""

import os
import signal
import sys
import threading

from rankdrift.cli.main import main
from rankdrift.kafka.ingest import transactions

STAGES = ["send_offsets_to_transaction", "commit_transaction", "begin_transaction"]


def arm(how, stage):
    new_producer, calls = transactions.new_producer, []

    class Armed:
        def __init__(self, *arguments):
            self._producer = new_producer(*arguments)

        def __len__(self):
            return len(self._producer)

        def __getattr__(self, name):
            if name == stage:
                calls.append(name)
                if len(calls) == 3:
                    self._producer.flush(30)  # so that the broker holds what must not count
                    print("signalling", flush=True)
                    if how == "hang":
                        return lambda *_: threading.Event().wait()
                    os.kill(os.getpid(), signal.Signals[how])
            return getattr(self._producer, name)

    transactions.new_producer = Armed


if __name__ == "__main__":
    arm(*sys.argv.pop(1).split(":"))
    main()
