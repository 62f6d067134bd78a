"""Reading the consensus. Nothing in this package changes the state."""
