import signal
import zlib
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from deploy.kafka.local_kafka import Cluster, missing_programs
from support.forking import ForkedProcess
from support.pipeline import Pipeline
from tests.programs import need

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit it.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """Mix the folders of a parallel run, so that some processes compute while others await Kafka.

    Each process is dealt one stretch of this list. A file's tests stay together, and in order.
    """
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: zlib.crc32(item.nodeid.partition("::")[0].encode()))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The address of an Apache Kafka broker that all tests share."""
    need(*missing_programs())
    # Tests wait for compaction, but each look for work goes through every test's topics.
    prompt_cleaner = {"log.cleaner.backoff.ms": 500}
    with Cluster(tmp_path_factory.mktemp("kafka"), properties=prompt_cleaner) as cluster:
        yield cluster.address


@pytest.fixture
def spawn(tmp_path):
    """Starts processes, and ends them with the test. Their logs are shown if it fails."""
    started = []

    def start(program, *arguments, env=None):
        log = tmp_path / f"process-{len(started)}.log"
        started.append(ForkedProcess(log, program, *arguments, env=env))
        return started[-1]

    yield start
    for process in started:
        process.stop(signal.SIGKILL)
        print(f"--- {' '.join(process.popen.args)}\n{process.log[-6000:]}")


@pytest.fixture
def pipeline(kafka, spawn):
    """Fresh topics, of two partitions each, on the shared broker."""
    with closing(Pipeline(kafka, spawn)) as fresh:
        yield fresh.create_topics()
