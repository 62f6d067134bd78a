"""Reading records from exact offsets, in bounded memory, through aiokafka.

librdkafka unpacks a whole fetch at once, however large that makes it, so it reads only outputs.
This leans on aiokafka's internals; tests/kafka/test_faust_internals.py fails when they change.
"""
