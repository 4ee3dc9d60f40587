"""Step 4: attempts become results, and groups and runs are closed."""
