"""The suite format, and the prompts that a suite renders to."""
