"""What turns a prompt and a source tree into edits."""
