"""What runs inside a sandbox. Its Python has the standard library alone, and cannot import vulnmark."""
