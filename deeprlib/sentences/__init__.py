"""From a cohort's records to sentences of words."""
