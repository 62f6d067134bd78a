"""Turns records into outputs, for the worker and for replay alike: no Kafka and no clock."""
