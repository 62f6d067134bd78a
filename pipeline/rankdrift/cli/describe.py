"""Results for a terminal: one readable line for each output message, and tables."""

from typing import Any

from rich.table import Table

from rankdrift.display.words import effect_text, lead_is_sure
from rankdrift.messages.outputs import (
    Checked,
    Consensus,
    Corrected,
    Drift,
    History,
    ItemHistory,
    ItemShift,
    Mixture,
    Output,
    Prediction,
    Rejected,
    Standings,
)
from rankdrift.messages.sentences import correction_sentence
from rankdrift.terminal.common import counted, plain, printable

MOST_MOVES = 2  # the items that a drift line names


def order(ranking: list[str], most: int = 10) -> str:
    rest = f" > … ({len(ranking) - most} more)" if len(ranking) > most else ""
    return " > ".join(ranking[:most]) + rest


def describe(message: Output) -> str:
    stream = "(no stream)" if message.stream is None else message.stream
    return printable(f"{message.type} {stream}: {_details(message)}")


def text_table(rows: list[dict[str, str]], **style: Any) -> Table:
    """The rows' keys are the headings. Only text, and no number, may take several lines."""
    table = Table(box=None, **style)
    for heading in rows[0]:
        is_text = heading.lower() in ("item", "surely above #")
        table.add_column(
            heading, justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text
        )
    for row in rows:
        table.add_row(*map(plain, row.values()))
    return table


def pair_change(alert: Drift) -> list[str]:
    """The alert's first pair, if it has one."""
    return [f"{p.first} over {p.second} {p.before:.0%} → {p.after:.0%}" for p in alert.pairs[:1]]


def _move(alert: Drift, shift: ItemShift) -> str:
    """By its ranks where those show the move, and otherwise by its scores.

    An alert comes early in a move, so the words must not suggest that the move is over.
    """
    rose = shift.after >= shift.before
    start = f"{shift.item} is {'rising' if rose else 'falling'}"
    if shift.item in alert.before and shift.item in alert.after:
        then, now = alert.before.index(shift.item) + 1, alert.after.index(shift.item) + 1
        if now < then if rose else now > then:
            return f"{start} (from {ordinal(then)} to {ordinal(now)} so far)"
    return f"{start} (from {shift.before:.2f} to {shift.after:.2f} so far)"


def ordinal(rank: int) -> str:
    endings = {} if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{rank}{endings.get(rank % 10, 'th')}"


def _caveats(consensus: Consensus) -> str:
    parts = []
    if consensus.groups > 1:
        parts.append(f"{consensus.groups:,} groups never met")
    elif consensus.standings and len(consensus.ranking) > 1:
        sure = lead_is_sure(consensus.standings[0].worst_rank, consensus.groups)
        parts.append(f"the lead is {'sure' if sure else 'not sure'}")
    if consensus.provisional:
        parts.append(f"{consensus.provisional:,} provisional")
    parts += [effect_text(e.name, e.estimate, e.lower, e.upper) for e in consensus.effects]
    return "".join(f"; {part}" for part in parts)


def _details(message: Output) -> str:
    match message:
        case Consensus():
            leaders = order(message.ranking) or "(no items)"
            ballots = counted(message.events, "ballot")
            return f"{leaders}  ({ballots}, {message.model}){_caveats(message)}"
        case Standings():
            leaders = order(message.columns.item) or "(no items)"
            return f"{leaders}  ({counted(message.events, 'ballot')})"
        case ItemHistory():
            return f"{message.ts:%Y-%m-%d %H:%M:%S} UTC: {order(message.items)}"
        case History():
            when = f"{message.ts:%Y-%m-%d %H:%M:%S} UTC"
            return f"{when}: {order(message.ranking)}  ({counted(message.events, 'ballot')})"
        case Prediction():
            subject = "" if message.id is None else f"{message.id}: "
            line = subject + (order(message.ranking) or "(no labels yet)")
            if message.distance is not None:
                line += f"  ({counted(message.distance, 'pair')} wrong)"
            if message.unused_features:
                names = ", ".join(map(repr, message.unused_features))
                line += f"  (features that it could not use: {names})"
            return line
        case Checked():
            return f"{message.id}: {counted(message.distance, 'pair')} wrong"
        case Drift():
            when = "" if message.ts is None else f" ({message.ts:%Y-%m-%d %H:%M:%S} UTC)"
            moves = [_move(message, shift) for shift in message.items[:MOST_MOVES]]
            if len(message.items) > MOST_MOVES:
                moves.append(f"{len(message.items) - MOST_MOVES} more moved")
            moves += pair_change(message)
            return (
                f"at ballot {message.events:,}{when}, since about {message.since_events:,}: "
                + "; ".join(moves)
            )
        case Mixture():
            camps = [f"{c.weight.estimate:.0%} {order(c.ranking, 5)}" for c in message.components]
            found = "; ".join(camps or message.notes)
            return f"{found}  ({counted(message.rankings, 'ballot')}, {message.method})"
        case Corrected():
            return f"{message.change}: {correction_sentence(message)}"
        case Rejected():
            place = f"{message.topic}[{message.partition}] offset {message.offset}"
            return f"{place}: {message.reason}: {message.detail}"
    return "deleted, or idle for too long; its state is gone"
