"""Follow devices, learn what they are, and lend only those that are fit to run tests."""
