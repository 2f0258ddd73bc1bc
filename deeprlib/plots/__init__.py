"""Every figure of the book. Each function takes aggregates and returns a figure."""
