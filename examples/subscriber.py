"""Prints each stream's leaders when they change, and every drift alert. Ctrl-C stops it.

It connects to 127.0.0.1:9092, unless RANKDRIFT_BROKERS or RANKDRIFT_CONFIG says otherwise.
"""

from contextlib import suppress

from rankdrift import Consensus, Drift, Subscriber

leaders: dict[str, list[str]] = {}

with Subscriber(Consensus, Drift) as messages, suppress(KeyboardInterrupt):
    for message in messages:
        match message:
            case Consensus(stream=stream, ranking=ranking) if ranking[:3] != leaders.get(stream):
                leaders[stream] = ranking[:3]
                print(f"{stream!r} is led by {ranking[:3]}", flush=True)
            case Drift(stream=stream, pairs=[pair, *_]):
                print(
                    f"{stream!r} drifted: the share for {pair.first!r} over {pair.second!r} "
                    f"went from {pair.before:.0%} to {pair.after:.0%}",
                    flush=True,
                )
