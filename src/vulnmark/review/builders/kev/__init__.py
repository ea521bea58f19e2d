"""Suites made from KEV code samples."""
