"""The `hit` command: parses, calls and prints."""
