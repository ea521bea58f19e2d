"""A review run's files, and resuming from them."""
