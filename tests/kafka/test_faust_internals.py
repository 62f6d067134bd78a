"""Fails when an upgrade changes code that kafka/fetching or kafka/worker/faust_runtime relies on.

To upgrade: read the changed function beside its use, run `make faults`, then update its digest.
"""

import inspect
import zlib

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher, FetchResult, PartitionRecords
from faust import App
from faust.tables.recovery import Recovery
from faust.transport.consumer import Consumer
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread

RELIED_ON = {
    (AIOKafkaConsumer, "start"): 0x64A2EB69,
    (Fetcher, "_get_actions_per_node"): 0xD2AC9E9D,
    (Fetcher, "_proc_fetch_request"): 0xE0987FFA,
    (FetchResult, "getall"): 0x82636E3A,
    (PartitionRecords, "_unpack_records"): 0x17AAF609,
    (App, "_new_transport"): 0x086BD32F,
    (App, "_create_directories"): 0x38BF959F,
    (App, "_on_partitions_revoked"): 0xD6FFBEA7,
    (App, "_on_partitions_assigned"): 0xC0C97755,
    (App, "crash"): 0x38FC393B,
    (Recovery, "_restart_recovery"): 0xD829C8DD,
    (Recovery, "_slurp_changelogs"): 0xBC2BD491,
    (Recovery, "on_recovery_completed"): 0xAE585E94,
    (Consumer, "_drain_messages"): 0x91BFB31F,
    (Consumer, "_get_active_partitions"): 0xB59DCFB9,
    (AIOKafkaConsumerThread, "_create_worker_consumer"): 0x0F5BCFB4,
}


@pytest.mark.parametrize(("owner", "name"), RELIED_ON, ids=lambda x: getattr(x, "__name__", x))
def test_the_code_relied_on_is_unchanged(owner, name):
    member = getattr(owner, name)
    source = inspect.getsource(getattr(member, "fun", member))
    assert zlib.crc32(source.encode()) == RELIED_ON[owner, name]
