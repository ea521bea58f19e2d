"""Files that run inside a sandbox, on the task's Python (3.8 or later). They cannot import vulnmark."""
