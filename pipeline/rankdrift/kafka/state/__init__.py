"""The streams' state in Kafka: its stored form, and what an operator can do with it."""
