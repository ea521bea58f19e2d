"""Findings: what an answer reports, and whether that is a known flaw."""
