"""Settings, the cache, and the running of chapters into a book."""
