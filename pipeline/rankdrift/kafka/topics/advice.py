"""What an error tells the operator to do when the topics and the state disagree."""

from rankdrift.messages.records import InputKind


def reset_advice(kind: InputKind) -> str:
    return (
        f"Stop the workers and run `rankdrift topics --reset-state {kind}` to discard the stored "
        "state and learn again from what the topic holds, or start afresh under another --prefix"
    )


def lost_records_advice(kind: InputKind) -> str:
    return (
        "To keep the state, stop the workers, and run `rankdrift streams export FILE`, "
        f"`rankdrift topics --reset-state {kind}` and `rankdrift streams import FILE`"
    )


def grow_advice(partitions: int) -> str:
    return (
        f"pause the producers, stop the workers and run `rankdrift topics --grow {partitions}`, "
        "which moves each stream's state to its new partition"
    )
