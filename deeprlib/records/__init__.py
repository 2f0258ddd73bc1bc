"""From files or the simulator to three checked tables: events, admissions and patients."""
