"""The `Runtime` on Faust. Nothing outside this package imports Faust.

It leans on Faust's internals, each with its reason. tests/kafka/test_faust_internals.py fails when
an upgrade changes the code relied on.
"""

from rankdrift.kafka.worker.faust_runtime.app import FaustRuntime

__all__ = ["FaustRuntime"]
