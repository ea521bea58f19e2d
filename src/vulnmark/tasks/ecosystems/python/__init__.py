"""Python packages, tested with pytest."""
