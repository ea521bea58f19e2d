"""Reviewers that need no model, to show what a score is worth."""
