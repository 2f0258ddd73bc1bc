"""How good a set of predictions is, and how much of that may be shown."""
