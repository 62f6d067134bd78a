"""`rankdrift serve`: the HTTP API, on FastAPI."""
