"""The mathematics: no I/O and no clock."""
