# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11.14-slim-bookworm AS base
# One BLAS thread: the matrices are small, and a container cannot see its own processor limit.
ENV PATH=/opt/rankdrift/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/kernels \
    MPLCONFIGDIR=/tmp/matplotlib \
    OMP_NUM_THREADS=1 \
    PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /source
COPY . .
# The checkout may have Windows line endings, or files that only their owner can read.
RUN python -m venv /opt/rankdrift \
    && /opt/rankdrift/bin/pip install --no-cache-dir '.[aws,registry]' \
    && NUMBA_CACHE_DIR=/opt/rankdrift/kernels rankdrift compile \
    && tr -d '\r' < deploy/image/entrypoint.sh > /opt/rankdrift/entrypoint.sh \
    && chmod -R a+rX /opt/rankdrift

FROM base
RUN useradd --uid 10001 --user-group --no-create-home rankdrift
COPY --from=build /opt/rankdrift /opt/rankdrift
USER 10001:10001
ENTRYPOINT ["sh", "/opt/rankdrift/entrypoint.sh"]
CMD ["rankdrift", "--help"]
