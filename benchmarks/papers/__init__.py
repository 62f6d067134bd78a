"""The experiments of the two source papers: `python -m benchmarks.papers`."""
