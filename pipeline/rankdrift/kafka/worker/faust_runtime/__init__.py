"""The `Runtime` on Faust. Nothing outside this package imports Faust or aiokafka.

It leans on the internals of both, each with its reason. tests/kafka/test_faust_internals.py fails
when an upgrade changes the code relied on.
"""

from rankdrift.kafka.worker.faust_runtime.app import FaustRuntime

__all__ = ["FaustRuntime"]
