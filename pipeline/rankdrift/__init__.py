"""Consensus, predictions and drift alerts from streams of rankings."""
