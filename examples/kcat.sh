#!/bin/sh
# Sends three ballots and waits for their consensus, with nothing but kcat. Needs a running worker.
set -eu
brokers=${RANKDRIFT_BROKERS:-127.0.0.1:9092}
prefix=${RANKDRIFT_PREFIX:-rankdrift.}

# The key names the stream. With murmur2_random, kcat picks the partition that Java clients pick.
kcat -P -b "$brokers" -t "${prefix}rankings" -k lunch -X partitioner=murmur2_random <<'BALLOTS'
{"ranking": ["soup", "salad", "pie"]}
{"ranking": ["soup", ["salad", "pie"]]}
{"ranking": ["salad", "soup", "pie"]}
BALLOTS

# The stream's last message is its current consensus. Leave out -e to keep following the topic.
for _ in $(seq 60); do
    sleep 1
    if kcat -C -b "$brokers" -t "${prefix}consensus" -e -q | grep '"stream":"lunch"' | tail -n 1 | grep .; then
        exit 0
    fi
done
echo "No consensus came. Is a worker running?" >&2
exit 1
