"""Attempts become results, and groups and runs are closed."""
