"""Windows of recent ballots, when each is due a fit, and the message that a fit becomes."""
