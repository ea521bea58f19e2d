"""All that depends on a task's language and test runner."""
