"""Failures that a user can act on. Commands print them as one line, without a traceback."""


class RankdriftError(Exception):
    """The run cannot go on: a broker is away, or stored state is unusable. Exit status 1."""

    exit_status = 1


class UsageError(RankdriftError):
    """Bad usage, settings or files. The message names the cause and the fix. Exit status 2."""

    exit_status = 2
