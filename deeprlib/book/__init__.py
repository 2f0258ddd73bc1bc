"""Executing the chapters, what they put on a page, and building the site."""
