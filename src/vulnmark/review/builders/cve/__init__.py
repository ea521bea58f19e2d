"""Suites made from repair tasks."""
