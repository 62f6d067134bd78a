"""A stream's journal of ballots, and the corrections that it makes possible.

`words` packs ballots, and `BallotJournal` holds them. `JournaledConsensus` keeps a learner equal to
what the journal says: a correction edits the journal, and the ballots from a saved state on are
learned again. So no model has any code to undo a ballot.
"""
