"""What each command of `deepr` does. `cli` declares their arguments."""
