"""The tests that notice a change of mind, and the alerts that describe it."""
