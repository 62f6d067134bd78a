"""Prometheus metrics, health endpoints and logs."""
