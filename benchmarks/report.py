"""Prints a benchmark's figures, and tells whether any has regressed.

Each bound is set a margin beyond the figure in docs/benchmarks. The margin is small for seeded
accuracy, and about a third for a ratio of speeds, which moves that much on a shared machine.
"""


def show(line, within_bound=True):
    print(line if within_bound else f"{line}  REGRESSED", flush=True)
    return within_bound


def exit_status(results):
    """Show every (line, whether it is within its bound). The status is 1 if any is not."""
    return int(sum(not show(line, within_bound) for line, within_bound in results) > 0)
