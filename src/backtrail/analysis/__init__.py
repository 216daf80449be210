"""Pure functions from a run to what can be said about it."""
