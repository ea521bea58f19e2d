"""What a task is, and how it is built. Both tracks stand on this."""
