"""Scanners as contestants: their sources go out as folders, and their findings come back as SARIF."""
