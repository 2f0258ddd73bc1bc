"""Experiments that several chapters run, or a chapter and `deepr record`."""
