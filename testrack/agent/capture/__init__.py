"""Capturing what the dispatches of one test wrote, and comparing that with another capture."""
