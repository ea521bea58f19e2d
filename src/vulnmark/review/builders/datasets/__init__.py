"""Suites made from public data sets."""
