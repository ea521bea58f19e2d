"""What every language's build runs inside a sandbox, on Python 3.8 or later. It cannot import vulnmark."""
