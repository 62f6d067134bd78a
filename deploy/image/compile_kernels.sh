#!/bin/sh
# Runs every model once, so that numba's cache holds their kernels and containers start quickly.
set -eu
ballots=$(mktemp)
trap 'rm "$ballots"' EXIT
{
    rankdrift-produce mallows --count 600 --drift abrupt --every 300
    rankdrift-produce labels --count 300
} > "$ballots"
rankdrift replay "$ballots" > /dev/null
RANKDRIFT_MODEL=pairwise rankdrift replay "$ballots" > /dev/null
rankdrift-produce mixture --count 600 > "$ballots"
for method in robust interval-em; do
    rankdrift mixture "$ballots" --method "$method" > /dev/null
done
