"""From result files to outcomes."""
