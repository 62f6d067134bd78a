"""The whole pipeline and its producers, as real processes on made-up rankings."""
