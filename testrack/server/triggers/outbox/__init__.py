"""Calls to the outside world. They are stored first, so that they get done through outages and restarts."""
