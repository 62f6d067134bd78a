"""Learning a run of ballots: the compiled driver, and the Python that steps in for it."""
