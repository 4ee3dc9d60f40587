"""A run's results for people and for CI. Nothing here needs the server, so a remote client can use it."""
