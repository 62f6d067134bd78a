"""The worker's own logic over a file, with no broker: the run, its samples and its report."""
