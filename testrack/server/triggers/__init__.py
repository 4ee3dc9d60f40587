"""Runs that no person submits: by the clock, and for pull requests."""
