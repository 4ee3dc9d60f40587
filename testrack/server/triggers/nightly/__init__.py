"""Runs that start by the clock, and what changed from one to the next."""
