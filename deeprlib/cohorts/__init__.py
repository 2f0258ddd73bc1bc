"""From records to labelled prediction points, split by patient."""
