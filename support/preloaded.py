"""What the fork server loads once, so that the commands that it forks need not."""

import gc
import sys

import rankdrift.cli.main
import rankdrift.kafka.refit
import rankdrift.kafka.state.backup
import rankdrift.kafka.state.correcting
import rankdrift.kafka.worker
import rankdrift.replay.run
import rankdrift.web.api.server
from rankdrift.engine.rehearsal import rehearse_ballots, rehearse_examples
from rankdrift.settings.stream import StreamSettings

# It draws the instance's id as it is imported. Forks with one id would fence each other.
assert "rankdrift.kafka.ingest.transactions" not in sys.modules

main = rankdrift.cli.main.main

rehearse_ballots(StreamSettings())
rehearse_examples(StreamSettings())
gc.freeze()  # A collection in a fork would otherwise copy every page that holds an object.
