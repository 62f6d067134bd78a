#!/bin/sh
# numba reads its cache only from a folder that it can write, and the image's may be read-only.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/kernels/." "$NUMBA_CACHE_DIR"
exec "$@"
