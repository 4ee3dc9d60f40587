"""A run's suites become groups, and their tests become batches that wait for devices."""
