"""Failures that a user can act on. Commands print them as one line, without a traceback."""


class RankdriftError(Exception):
    """The run cannot go on: a broker is away, or stored state is unusable. Exit status 1."""

    exit_status = 1


class UsageError(RankdriftError):
    """Bad usage, settings or files. The message names the cause and the fix. Exit status 2."""

    exit_status = 2


class BrokerAwayError(RankdriftError):
    """The cluster did not answer. That says nothing about the topics."""


def missing_extra(subject: str, extra: str) -> UsageError:
    return UsageError(
        f"{subject} needs the extra `{extra}`: in rankdrift's folder, pip install '.[{extra}]'"
    )
