"""Turns records' bytes into valid ballots and examples, or says why it cannot."""
