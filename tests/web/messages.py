"""Output messages, made up."""

from rankdrift import Consensus, Drift, Expired, History
from rankdrift.messages.times import to_datetime

HOUR = 3_600_000


def place(stream, offset, partition):
    return {"stream": stream, "topic": "in", "partition": partition, "offset": offset}


def consensus(stream, offset, ranking="abc", partition=0, epoch=0):
    return Consensus(
        **place(stream, offset, partition),
        ranking=list(ranking),
        scores={item: float(-rank) for rank, item in enumerate(ranking)},
        confidence=[0.9] * (len(ranking) - 1),
        model="fborda",
        events=offset + 1 - epoch,
        epoch=epoch,
        effective_events=1,
        rho=1,
        theta=None,
        ts=to_datetime(offset * HOUR),
        items=len(ranking),
    )


def history(stream, offset, ranking="abc", partition=0):
    return History(
        **place(stream, offset, partition),
        ts=to_datetime(offset * HOUR),
        events=offset,
        ranking=list(ranking),
        scores={item: -rank / 3 for rank, item in enumerate(ranking)},
    )


def drift(stream, offset):
    time = to_datetime(offset * HOUR)
    where = place(stream, offset, 0)
    return Drift(**where, events=offset, ts=time, since_events=0, before=["a"], pairs=[])


def expired(stream, offset, partition=0):
    return Expired(**place(stream, offset, partition))
