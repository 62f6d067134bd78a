"""An operator's corrections, each of which concerns many ballots.

Each raises `BadRecordError`, and changes nothing, if it names a voter or an item that the stream
does not have. One that was made already changes nothing either, and is no error.
"""

from dataclasses import replace

from rankdrift.messages.rejections import BadRecordError, Reason
from rankdrift.models.consensus.journal.consensus import JournaledConsensus
from rankdrift.models.consensus.journal.rewinding import learner_of
from rankdrift.models.consensus.journal.words import Starts
from rankdrift.models.consensus.learner import ConsensusLearner
from rankdrift.models.consensus.results import Correction
from rankdrift.models.runs import voter_key


def set_banned(consensus: JournaledConsensus, voter: str, banned: bool) -> Correction:
    """A banned voter's ballots are kept in the journal, but do not count."""
    journal, key = consensus.ballots, voter_key(voter)
    addresses = journal.addresses_with(voter=key)
    if not (len(addresses) or key in consensus.banned or journal.has_sent(key)):
        detail = "The stream's journal holds no ballot of this voter."
        raise BadRecordError(Reason.BAD_CHANGE, detail)
    if banned == (key in consensus.banned):
        return consensus.correction(0, changed=False)
    consensus.banned ^= {key}
    journal.set_banned(consensus.banned)
    count = _rewind_over(consensus, addresses)
    states = consensus.past.states
    return consensus.correction(count, exact=bool(states) and not states[0].data)


def rename(consensus: JournaledConsensus, old: str, new: str) -> Correction:
    """Ballots keep the names that they were sent with, and are learned under the present ones."""
    aliases, base = consensus.aliases, _base(consensus)
    if old == new:
        raise BadRecordError(Reason.BAD_CHANGE, "The new name is the same as the old one.")
    if aliases.get(old) == new and not _has_item(consensus, base, old):
        return consensus.correction(0, changed=False)
    _check_item(consensus, base, old)
    sent, merged = _names_sent_for(consensus, old), _has_item(consensus, base, new)
    exact = not (base.knows(old) and base.knows(new))
    addresses = consensus.ballots.addresses_with(names=filter(consensus.ballots.knows, sent))
    aliases |= dict.fromkeys(sent, new)
    if aliases.get(new) == new:
        del aliases[new]
    if old in consensus.hidden:
        consensus.hidden.remove(old)
        consensus.hidden.update([] if merged else [new])
    for step in consensus.past.interruptions:
        step.retired = [new if item == old else item for item in step.retired]
    count = _rewind_over(consensus, addresses)
    if base.knows(old):
        base.rename(old, new)
        _replace_base(consensus, base)
    return replace(consensus.correction(count, exact=exact), merged=merged)


def set_hidden(consensus: JournaledConsensus, item: str, hidden: bool) -> Correction:
    """Hiding changes only what is read from the learner, so nothing is learned again."""
    if item not in consensus.hidden:
        _check_item(consensus, _base(consensus), item)
    if changed := hidden != (item in consensus.hidden):
        consensus.hidden ^= {item}
    return consensus.correction(0, changed=changed)


def rebuild(consensus: JournaledConsensus) -> Correction:
    """Learn the whole journal again, as if the present options had always held."""
    past = consensus.past
    if not past.states:
        raise BadRecordError(
            Reason.BAD_CHANGE, "The stream's journal has no ballots to learn again."
        )
    past.interruptions = [step for step in past.interruptions if step.options is None]
    for state in past.states:
        state.options = consensus.options
    consensus.rewind_to(past.states[0].address)
    return consensus.correction(consensus.reach()[0], exact=not past.states[0].data)


def _rewind_over(consensus: JournaledConsensus, addresses: Starts) -> int:
    """Rewind to the first of these ballots that corrections reach, and count those reached."""
    if not (states := consensus.past.states):
        return 0
    # The refits since the oldest state also read some ballots from before it.
    if len(read := addresses[addresses >= states[0].first_needed]):
        consensus.rewind_to(max(int(read[0]), states[0].address))
    return int((addresses >= states[0].address).sum())


def _base(consensus: JournaledConsensus) -> ConsensusLearner:
    """What was learned from the ballots that corrections no longer reach."""
    return learner_of(consensus.past.states[0]) if consensus.past.states else consensus.learner


def _replace_base(consensus: JournaledConsensus, base: ConsensusLearner) -> None:
    if states := consensus.past.states:
        states[0].data, states[0].revision = base.snapshot(), states[0].revision + 1
        consensus.rewind_to(states[0].address)


def _names_sent_for(consensus: JournaledConsensus, item: str) -> list[str]:
    aliases = consensus.aliases
    return [name for name in {item, *aliases} if aliases.get(name, name) == item]


def _has_item(consensus: JournaledConsensus, base: ConsensusLearner, item: str) -> bool:
    return base.knows(item) or any(map(consensus.ballots.knows, _names_sent_for(consensus, item)))


def _check_item(consensus: JournaledConsensus, base: ConsensusLearner, item: str) -> None:
    if not _has_item(consensus, base, item):
        # The name is not quoted, as a rename may have been made to hide it.
        advice = " It has been renamed." * (item in consensus.aliases)
        raise BadRecordError(Reason.BAD_CHANGE, f"The stream has no item of this name.{advice}")
