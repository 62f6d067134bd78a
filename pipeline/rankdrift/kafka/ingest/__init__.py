"""`rankdrift ingest`: copies users' own topics into the input topics, each event exactly once."""
