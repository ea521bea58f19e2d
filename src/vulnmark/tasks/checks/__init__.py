"""Run a task's checks against its probe. Start reading in run.py."""
