"""Grade a repair. Start reading in grader.py."""
