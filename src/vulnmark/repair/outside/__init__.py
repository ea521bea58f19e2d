"""Work with agents that vulnmark does not run."""
